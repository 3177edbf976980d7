// What the AVX-512 kernels share: all of the pointwise one but its multiplications.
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
enum { PIXELS = 4, TILE = 8 };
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

NP_INLINE void store_four_pixels(const np_row r, const vector sums[4], int64_t b, int64_t x) {
  const vector flip = _mm512_set1_epi8(-128);
  const vector transpose = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  const vector shift = load(r.shift + b * NP_BLOCK);
  const vector multiplier = load_as_packed(r.multiplier + b * NP_BLOCK);
  const int64_t at = b * r.out_pitch + x * NP_BLOCK;
  vector low =
      _mm512_packs_epi32(_mm512_srav_epi32(sums[0], shift), _mm512_srav_epi32(sums[1], shift));
  vector high =
      _mm512_packs_epi32(_mm512_srav_epi32(sums[2], shift), _mm512_srav_epi32(sums[3], shift));
  if (r.in[1]) {
    const vector gain = load_as_packed(r.gain + b * NP_BLOCK);
    const vector bytes = _mm512_permutexvar_epi32(transpose, XOR(load(r.in[1] + at), flip));
    const vector first = _mm512_srai_epi16(_mm512_unpacklo_epi8(bytes, bytes), 8);
    const vector second = _mm512_srai_epi16(_mm512_unpackhi_epi8(bytes, bytes), 8);
    low = _mm512_adds_epi16(low, _mm512_mullo_epi16(first, gain));
    high = _mm512_adds_epi16(high, _mm512_mullo_epi16(second, gain));
  }
  const vector bytes = _mm512_packs_epi16(_mm512_mulhrs_epi16(low, multiplier),
                                          _mm512_mulhrs_epi16(high, multiplier));
  *(vector *)(r.out + at) = XOR(_mm512_permutexvar_epi32(transpose, bytes), flip);
}

// Adds one pixel's 16 inputs, four to each of `x`, times their weights.
typedef vector accumulator(vector sum, const vector x[4], const vector weights[4]);

NP_INLINE void pointwise_blocks(const np_row r, accumulator add, int64_t first, const int blocks) {
  for (int64_t x = 0; x < r.width; x += TILE) {
    vector sums[2][TILE];
    NP_UNROLL
    for (int i = 0; i < blocks * TILE; i++) {
      sums[i / TILE][i % TILE] = load((const int32_t *)r.bias + (first + i / TILE) * NP_BLOCK);
    }
    const int8_t *w = r.weights + first * r.in_blocks * 256;
    const uint8_t *in = r.in[0] + x * NP_BLOCK;
    int64_t left = r.in_blocks;
    do {
      vector weights[2][4];
      NP_UNROLL
      for (int i = 0; i < 4 * blocks; i++) {
        weights[i / 4][i % 4] = load(w + i / 4 * r.in_blocks * 256 + i % 4 * 64);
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
          vector sum = add(sums[b][p], quads, weights[b]);
          FINISH(sum);
          sums[b][p] = sum;
        }
      }
      w += 256, in += r.in_pitch;
    } while (--left);
    NP_UNROLL
    for (int i = 0; i < blocks * TILE; i += 4) {
      store_four_pixels(r, &sums[i / TILE][i % TILE], first + i / TILE, x + i % TILE);
    }
  }
}

NP_INLINE void pointwise(const np_row *row, accumulator add) {
  int64_t b = 0;
  for (; b + 2 <= row->out_blocks; b += 2) pointwise_blocks(*row, add, b, 2);
  if (b < row->out_blocks) pointwise_blocks(*row, add, b, 1);
}
