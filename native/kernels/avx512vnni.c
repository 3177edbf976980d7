// AVX-512 with the VNNI dot product.
#ifdef NP_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#else
#include <immintrin.h>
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

NP_INLINE vector load_pixels(const uint8_t *from, int stride) {
  if (stride == 1) return load(from);
  const vector even_lanes = _mm512_set_epi64(13, 12, 9, 8, 5, 4, 1, 0);
  return _mm512_permutex2var_epi64(load(from), even_lanes, load(from + 64));
}

#include "depthwise_x86.h"

void np_depthwise_avx512vnni(const np_row *row) { depthwise_any_stride(row); }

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

NP_INLINE void pointwise(const np_row r, int64_t first, const int blocks) {
  for (int64_t x = 0; x < r.width; x += TILE) {
    vector sums[2][TILE];
    NP_UNROLL
    for (int i = 0; i < blocks * TILE; i++) {
      sums[i / TILE][i % TILE] = load((const int32_t *)r.bias + (first + i / TILE) * NP_BLOCK);
    }
    const int8_t *w = r.weights + first * r.in_blocks * 256;
    const uint8_t *in = r.in[0] + x * NP_BLOCK;
    for (int64_t k = 0; k < r.in_blocks; k++, w += 256, in += r.in_pitch) {
      NP_UNROLL
      for (int quad = 0; quad < 4; quad++) {
        const vector weights[2] = {load(w + 64 * quad),
                                   load(w + (blocks - 1) * r.in_blocks * 256 + 64 * quad)};
        NP_UNROLL
        for (int p = 0; p < TILE; p++) {
          int32_t four;
          memcpy(&four, in + p * NP_BLOCK + 4 * quad, sizeof four);
          NP_UNROLL
          for (int b = 0; b < blocks; b++) {
            sums[b][p] = _mm512_dpbusd_epi32(sums[b][p], _mm512_set1_epi32(four), weights[b]);
          }
        }
      }
    }
    NP_UNROLL
    for (int i = 0; i < blocks * TILE; i += 4) {
      store_four_pixels(r, &sums[i / TILE][i % TILE], first + i / TILE, x + i % TILE);
    }
  }
}

void np_pointwise_avx512vnni(const np_row *row) {
  int64_t b = 0;
  for (; b + 2 <= row->out_blocks; b += 2) pointwise(*row, b, 2);
  if (b < row->out_blocks) pointwise(*row, b, 1);
}
