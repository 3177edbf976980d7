// What the AVX-512 kernels share: all of the pointwise one but its multiplications.
// The includer defines TILE, the pixels that are summed at a time: 4 or 8.
#pragma once

#ifdef NP_EMULATE_AVX512
#include "emulated_avx512.h"
#else
#include <immintrin.h>
// Stops the compiler from multiplying everything first and spilling the products.
#define FINISH(value) __asm__ volatile("" : "+v"(value))
#endif
#include <string.h>

#include "isa.h"

typedef __m512i vector;
// A sum that changes type on its way round a loop takes two registers in GCC.
typedef int32_t sum_vector __attribute__((vector_size(64)));
enum { PIXELS = 4 };
#define V(operation) _mm512_##operation
#define XOR _mm512_xor_si512

NP_INLINE vector load(const void *from) { return _mm512_loadu_si512(from); }

NP_INLINE vector to_all_lanes(const void *from) {
  return _mm512_broadcast_i32x4(_mm_loadu_si128(from));
}

// Sixteen words, in the order that packing two pixels' sums leaves their channels in.
NP_INLINE vector load_as_packed(const int16_t *words) {
  const vector twice = _mm512_set_epi64(3, 3, 2, 2, 1, 1, 0, 0);
  return _mm512_permutexvar_epi64(twice, _mm512_castsi256_si512(_mm256_loadu_si256((void *)words)));
}

// The constants of one block of outputs.
typedef struct {
  vector bias, shift, multiplier, gain;
} output_block;

NP_INLINE output_block load_block(const np_row r, int64_t b) {
  const int64_t at = b * NP_BLOCK;
  return (output_block){load((const int32_t *)r.bias + at), load(r.shift + at),
                        load_as_packed(r.multiplier + at),
                        load_as_packed((r.in[1] ? r.gain : r.multiplier) + at)};
}

NP_INLINE void store_four_pixels(const np_row r, const output_block c, const sum_vector sums[4],
                                 int64_t at) {
  const vector flip = _mm512_set1_epi8(-128);
  const vector transpose = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  vector low = _mm512_packs_epi32(_mm512_srav_epi32((vector)sums[0], c.shift),
                                  _mm512_srav_epi32((vector)sums[1], c.shift));
  vector high = _mm512_packs_epi32(_mm512_srav_epi32((vector)sums[2], c.shift),
                                   _mm512_srav_epi32((vector)sums[3], c.shift));
  if (r.in[1]) {
    const vector bytes = _mm512_permutexvar_epi32(transpose, XOR(load(r.in[1] + at), flip));
    const vector first = _mm512_srai_epi16(_mm512_unpacklo_epi8(bytes, bytes), 8);
    const vector second = _mm512_srai_epi16(_mm512_unpackhi_epi8(bytes, bytes), 8);
    low = _mm512_adds_epi16(low, _mm512_mullo_epi16(first, c.gain));
    high = _mm512_adds_epi16(high, _mm512_mullo_epi16(second, c.gain));
  }
  const vector bytes = _mm512_packs_epi16(_mm512_mulhrs_epi16(low, c.multiplier),
                                          _mm512_mulhrs_epi16(high, c.multiplier));
  *(vector *)(r.out + at) = XOR(_mm512_permutexvar_epi32(transpose, bytes), flip);
}

// Adds one pixel's 16 inputs, four to each of `x`, times their weights.
typedef vector accumulator(vector sum, const vector x[4], const vector weights[4]);

// Adds one block of inputs to the sums of one or two blocks of outputs.
NP_INLINE void add_block(accumulator add, sum_vector sums[2][TILE], const int blocks,
                         const uint8_t *in, const int8_t *w, int64_t weight_pitch) {
  vector weights[2][4];
  NP_UNROLL
  for (int i = 0; i < 4 * blocks; i++) {
    weights[i / 4][i % 4] = load(w + i / 4 * weight_pitch + i % 4 * 64);
  }
  NP_UNROLL
  for (int p = 0; p < TILE; p++) {
    vector quads[4];
    NP_UNROLL
    for (int quad = 0; quad < 4; quad++) {
      int32_t four;
      memcpy(&four, in + p * NP_BLOCK + 4 * quad, sizeof four);
      quads[quad] = _mm512_set1_epi32(four);
    }
    NP_UNROLL
    for (int b = 0; b < blocks; b++) {
      sum_vector sum = (sum_vector)add((vector)sums[b][p], quads, weights[b]);
      FINISH(sum);
      sums[b][p] = sum;
    }
  }
}

NP_INLINE void pointwise_blocks(const np_row r, accumulator add, int64_t first, const int blocks) {
  const output_block constants[2] = {load_block(r, first), load_block(r, first + blocks - 1)};
  const int64_t weight_pitch = r.in_blocks * 256;
  for (int64_t x = 0; x < r.width; x += TILE) {
    sum_vector sums[2][TILE];
    NP_UNROLL
    for (int i = 0; i < blocks * TILE; i++) {
      sums[i / TILE][i % TILE] = (sum_vector)constants[i / TILE].bias;
    }
    const int8_t *w = r.weights + first * weight_pitch;
    const uint8_t *in = r.in[0] + x * NP_BLOCK;
    // The first block is apart, so that the bias need not be copied into every sum.
    add_block(add, sums, blocks, in, w, weight_pitch);
    for (int64_t k = 1; k < r.in_blocks; k++) {
      add_block(add, sums, blocks, in + k * r.in_pitch, w + k * 256, weight_pitch);
    }
    NP_UNROLL
    for (int i = 0; i < blocks * TILE; i += 4) {
      const int64_t at = (first + i / TILE) * r.out_pitch + (x + i % TILE) * NP_BLOCK;
      store_four_pixels(r, constants[i / TILE], &sums[i / TILE][i % TILE], at);
    }
  }
}

NP_INLINE void pointwise(const np_row *row, accumulator add) {
  int64_t b = 0;
  for (; b + 2 <= row->out_blocks; b += 2) pointwise_blocks(*row, add, b, 2);
  if (b < row->out_blocks) pointwise_blocks(*row, add, b, 1);
}
