// lanes.h for AVX-512, with or without VNNI. Weights within +-63 keep maddubs from saturating.
#pragma once

#ifdef NP_EMULATE_AVX512
#include "emulated_avx512.h"
#else
#include <immintrin.h>
// Stops the compiler from multiplying everything first and spilling the products.
#define FINISH(value) __asm__ volatile("" : "+v"(value))
#endif

enum { VECTORS = 1, TILE = 8, DENSE_BLOCKS = 2 };
typedef __m512i vector;
// A sum that changes type on its way round a loop takes two registers in GCC.
typedef int32_t lanes __attribute__((vector_size(64)));
#define V(operation) _mm512_##operation
#define XOR _mm512_xor_si512

NP_INLINE vector load(const void *from) { return _mm512_loadu_si512(from); }
NP_INLINE lanes greater(lanes a, lanes b) { return (lanes)V(max_epi32)((vector)a, (vector)b); }
NP_INLINE lanes lesser(lanes a, lanes b) { return (lanes)V(min_epi32)((vector)a, (vector)b); }
NP_INLINE lanes times(lanes a, lanes b) { return (lanes)V(madd_epi16)((vector)a, (vector)b); }

NP_INLINE lanes add_words(lanes sum, vector x, vector weights) {
#ifdef NP_VNNI
  return (lanes)V(dpwssd_epi32)((vector)sum, weights, x);
#else
  return sum + (lanes)V(madd_epi16)(weights, x);
#endif
}

NP_INLINE lanes add_bytes(lanes sum, vector x, vector weights) {
#ifdef NP_VNNI
  return (lanes)V(dpbusd_epi32)((vector)sum, x, weights);
#else
  return add_words(sum, V(maddubs_epi16)(x, weights), V(set1_epi16)(1));
#endif
}

NP_INLINE void add_group(lanes sums[TILE][VECTORS], const uint8_t *in, int64_t step,
                         const uint8_t *group, const int bytes) {
  const vector weights = load(group);
  NP_UNROLL
  for (int p = 0; p < TILE; p++) {
    const vector x = V(set1_epi32)(load_word(in + p * step));
    sums[p][0] = bytes == 1 ? add_bytes(sums[p][0], x, weights) : add_words(sums[p][0], x, weights);
    FINISH(sums[p][0]);
  }
}

typedef vector pixel_pair;

NP_INLINE pixel_pair load_pair(const uint8_t *in, const int bytes) {
  static const int16_t order[32] = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                                    8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
  const vector words = bytes == 1 ? V(cvtepu8_epi16)(_mm256_loadu_si256((void *)in)) : load(in);
  return V(permutexvar_epi16)(load(order), words);
}

NP_INLINE void add_pair(lanes sums[VECTORS], pixel_pair x, const uint8_t *weights, const int both) {
  (void)both;
  sums[0] = add_words(sums[0], x, load(weights));
}

NP_INLINE void load_pixel(lanes values[VECTORS], const void *from, const int bytes) {
  values[0] = (lanes)(bytes == 1 ? V(cvtepu8_epi32)(_mm_loadu_si128(from))
                                 : V(cvtepi16_epi32)(_mm256_loadu_si256(from)));
}

NP_INLINE void store_pixel(void *to, const lanes values[VECTORS], const int bytes) {
  if (bytes == 1) {
    _mm_storeu_si128(to, _mm_xor_si128(V(cvtsepi32_epi8)((vector)values[0]), _mm_set1_epi8(-128)));
  } else {
    _mm256_storeu_si256(to, V(cvtsepi32_epi16)((vector)values[0]));
  }
}

// Sixteen words, in the order that packing two pixels' sums leaves their channels in.
NP_INLINE vector load_as_packed(const int16_t *words) {
  const vector twice = _mm512_set_epi64(3, 3, 2, 2, 1, 1, 0, 0);
  return _mm512_permutexvar_epi64(twice, _mm512_castsi256_si512(_mm256_loadu_si256((void *)words)));
}

typedef struct {
  vector shift, multiplier, gain;
} scaling;

NP_INLINE scaling load_scaling(const np_row r, int64_t block) {
  const int64_t at = block * NP_BLOCK;
  return (scaling){load(r.shift + at), load_as_packed(r.multiplier + at),
                   load_as_packed((r.in[1] ? r.gain : r.multiplier) + at)};
}

NP_INLINE void store_scaled(const np_row r, const scaling c, lanes sums[4][VECTORS], int64_t at) {
  const vector flip = _mm512_set1_epi8(-128);
  const vector transpose = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  vector low = _mm512_packs_epi32(_mm512_srav_epi32((vector)sums[0][0], c.shift),
                                  _mm512_srav_epi32((vector)sums[1][0], c.shift));
  vector high = _mm512_packs_epi32(_mm512_srav_epi32((vector)sums[2][0], c.shift),
                                   _mm512_srav_epi32((vector)sums[3][0], c.shift));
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
