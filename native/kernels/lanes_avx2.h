// lanes.h for AVX2. Weights within +-63 keep maddubs from saturating.
#pragma once

#include <immintrin.h>

// Stops the compiler from multiplying everything first and spilling the products.
#define FINISH(value) __asm__ volatile("" : "+x"(value))

enum { VECTORS = 2, TILE = 4, DENSE_BLOCKS = 1 };
typedef __m256i vector;
typedef int32_t lanes __attribute__((vector_size(32)));
#define V(operation) _mm256_##operation
#define XOR _mm256_xor_si256

NP_INLINE vector load(const void *from) { return _mm256_loadu_si256(from); }
NP_INLINE lanes greater(lanes a, lanes b) { return (lanes)V(max_epi32)((vector)a, (vector)b); }
NP_INLINE lanes lesser(lanes a, lanes b) { return (lanes)V(min_epi32)((vector)a, (vector)b); }
NP_INLINE lanes times(lanes a, lanes b) { return (lanes)V(madd_epi16)((vector)a, (vector)b); }

// The float broadcast is a plain load; the integer one also takes a shuffle on some cores.
NP_INLINE vector broadcast(const uint8_t *in) { return (vector)V(broadcast_ss)((const float *)in); }

NP_INLINE void add_group(lanes sums[TILE][VECTORS], const uint8_t *in, int64_t step,
                         const uint8_t *group, const int bytes) {
  const vector weights[2] = {load(group), load(group + 32)};
  NP_UNROLL
  for (int i = 0; i < 2 * TILE; i++) {
    const vector x = broadcast(in + i / 2 * step), w = weights[i % 2];
    sums[i / 2][i % 2] +=
        (lanes)(bytes == 1 ? V(madd_epi16)(V(maddubs_epi16)(x, w), V(set1_epi16)(1))
                           : V(madd_epi16)(x, w));
    FINISH(sums[i / 2][i % 2]);
  }
}

typedef struct {
  vector halves[2];
} pixel_pair;

NP_INLINE pixel_pair load_pair(const uint8_t *in, const int bytes) {
  vector pixels[2];
  NP_UNROLL
  for (int i = 0; i < 2; i++) {
    const void *from = in + i * NP_BLOCK * bytes;
    // Unpacking works within each half of a vector.
    pixels[i] = V(permute4x64_epi64)(
        bytes == 1 ? V(cvtepu8_epi16)(_mm_loadu_si128(from)) : load(from), 0xD8);
  }
  return (pixel_pair){
      {V(unpacklo_epi16)(pixels[0], pixels[1]), V(unpackhi_epi16)(pixels[0], pixels[1])}};
}

NP_INLINE void add_pair(lanes sums[VECTORS], pixel_pair x, const uint8_t *weights, const int both) {
  (void)both;
  NP_UNROLL
  for (int v = 0; v < 2; v++) {
    sums[v] += (lanes)V(madd_epi16)(x.halves[v], load(weights + 32 * v));
    FINISH(sums[v]);
  }
}

NP_INLINE void load_pixel(lanes values[VECTORS], const void *from, const int bytes) {
  NP_UNROLL
  for (int v = 0; v < 2; v++) {
    const void *half = (const uint8_t *)from + 8 * bytes * v;
    values[v] = (lanes)(bytes == 1 ? V(cvtepu8_epi32)(_mm_loadl_epi64(half))
                                   : V(cvtepi16_epi32)(_mm_loadu_si128(half)));
  }
}

NP_INLINE void store_pixel(void *to, const lanes values[VECTORS], const int bytes) {
  const vector words =
      V(permute4x64_epi64)(V(packs_epi32)((vector)values[0], (vector)values[1]), 0xD8);
  if (bytes == 1) {
    const __m128i codes =
        _mm_packs_epi16(V(castsi256_si128)(words), V(extracti128_si256)(words, 1));
    _mm_storeu_si128(to, _mm_xor_si128(codes, _mm_set1_epi8(-128)));
  } else {
    V(storeu_si256)(to, words);
  }
}

typedef struct {
  const int32_t *shift;
  vector multiplier, gain;
} scaling;

NP_INLINE scaling load_scaling(const np_row r, int64_t block) {
  const int64_t at = block * NP_BLOCK;
  return (scaling){r.shift + at, V(permute4x64_epi64)(load(r.multiplier + at), 0xD8),
                   V(permute4x64_epi64)(load((r.in[1] ? r.gain : r.multiplier) + at), 0xD8)};
}

// Packing works within each half of a vector, which swaps the middle two groups of four channels.
NP_INLINE vector scaled_words(const scaling c, const lanes sums[VECTORS], const uint8_t *residual,
                              int has_residual) {
  vector words = V(packs_epi32)(V(srav_epi32)((vector)sums[0], load(c.shift)),
                                V(srav_epi32)((vector)sums[1], load(c.shift + 8)));
  if (has_residual) {
    const vector widening = V(setr_epi16)(0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15);
    const vector bytes = V(broadcastsi128_si256)(_mm_loadu_si128((const void *)residual));
    const vector stored = V(shuffle_epi8)(bytes, XOR(widening, V(set1_epi16)(INT16_MIN)));
    words = V(adds_epi16)(words, V(mullo_epi16)(V(sub_epi16)(stored, V(set1_epi16)(128)), c.gain));
  }
  return V(mulhrs_epi16)(words, c.multiplier);
}

NP_INLINE vector stored_bytes(vector first, vector second) {
  const vector order = V(setr_epi32)(0, 4, 1, 5, 2, 6, 3, 7);
  return XOR(V(permutevar8x32_epi32)(V(packs_epi16)(first, second), order), V(set1_epi8)(-128));
}

NP_INLINE void store_scaled(const np_row r, const scaling c, lanes sums[4][VECTORS], int64_t at) {
  const uint8_t *residual = r.in[1] ? r.in[1] : r.out;
  NP_UNROLL
  for (int p = 0; p < 4; p += 2, at += 2 * NP_BLOCK) {
    *(vector *)(r.out + at) =
        stored_bytes(scaled_words(c, sums[p], residual + at, r.in[1] != NULL),
                     scaled_words(c, sums[p + 1], residual + at + NP_BLOCK, r.in[1] != NULL));
  }
}
