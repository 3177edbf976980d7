// A vector of 32-bit sums, and the few steps on it that differ between instruction sets.
// Bytes load and store in their stored form, which on x86 is unsigned.
#pragma once

#include <string.h>

#include "isa.h"

#if defined(NP_EMULATE_AVX512) && defined(NP_AVX512)
#include "emulated_avx512.h"
#elif defined(NP_AVX512) || defined(NP_AVX2)
#include <immintrin.h>
#elif defined(NP_NEON)
#include <arm_neon.h>
#endif

#if defined(NP_AVX512)
enum { LANES = 16, TILE = 8 };
#define V(operation, ...) ((lanes)_mm512_##operation(__VA_ARGS__))
typedef __m512i native;
#elif defined(NP_AVX2)
enum { LANES = 8, TILE = 4 };
#define V(operation, ...) ((lanes)_mm256_##operation(__VA_ARGS__))
typedef __m256i native;
#elif defined(NP_NEON)
enum { LANES = 4, TILE = 8 };
#else
enum { LANES = 4, TILE = 4 };
#endif

typedef int32_t lanes __attribute__((vector_size(4 * LANES)));

NP_INLINE lanes load_lanes(const void *from) {
  lanes values;
  memcpy(&values, from, sizeof values);
  return values;
}

NP_INLINE int32_t load_group(const void *from) {
  int32_t group;
  memcpy(&group, from, sizeof group);
  return group;
}

// Each instruction set has:
//   add_bytes, add_words   add to each lane its 4 or 2 weights times the same inputs at `in`
//   add_products           adds to each lane a 16-bit input times a weight in the lane's low half
//   load_*, store_*        one element a lane; stores saturate
//   greater, lesser

#if defined(NP_AVX512) || defined(NP_AVX2)

NP_INLINE lanes greater(lanes a, lanes b) { return V(max_epi32, (native)a, (native)b); }
NP_INLINE lanes lesser(lanes a, lanes b) { return V(min_epi32, (native)a, (native)b); }

NP_INLINE lanes add_products(lanes sum, lanes x, lanes weights) {
#ifdef NP_VNNI
  return V(dpwssd_epi32, (native)sum, (native)x, (native)weights);
#else
  return sum + V(madd_epi16, (native)x, (native)weights);
#endif
}

NP_INLINE lanes add_words(lanes sum, const uint8_t *in, lanes weights) {
  return add_products(sum, V(set1_epi32, load_group(in)), weights);
}

NP_INLINE lanes add_bytes(lanes sum, const uint8_t *in, lanes weights) {
  const native x = (native)V(set1_epi32, load_group(in));
#ifdef NP_VNNI
  return V(dpbusd_epi32, (native)sum, x, (native)weights);
#else
  return add_products(sum, V(maddubs_epi16, x, (native)weights), V(set1_epi16, 1));
#endif
}

#ifdef NP_AVX512
NP_INLINE lanes load_bytes(const void *from) { return V(cvtepu8_epi32, _mm_loadu_si128(from)); }
NP_INLINE lanes load_words(const void *from) { return V(cvtepi16_epi32, _mm256_loadu_si256(from)); }

NP_INLINE void store_bytes(void *to, lanes values) {
  _mm_storeu_si128(to, _mm_xor_si128(_mm512_cvtsepi32_epi8((native)values), _mm_set1_epi8(-128)));
}

NP_INLINE void store_words(void *to, lanes values) {
  _mm256_storeu_si256(to, _mm512_cvtsepi32_epi16((native)values));
}
#else
NP_INLINE lanes load_bytes(const void *from) { return V(cvtepu8_epi32, _mm_loadl_epi64(from)); }
NP_INLINE lanes load_words(const void *from) { return V(cvtepi16_epi32, _mm_loadu_si128(from)); }

NP_INLINE __m128i to_words(lanes values) {
  const native both = (native)values;
  return _mm_packs_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
}

NP_INLINE void store_bytes(void *to, lanes values) {
  const __m128i words = to_words(values);
  _mm_storel_epi64(to, _mm_xor_si128(_mm_packs_epi16(words, words), _mm_set1_epi8(-128)));
}

NP_INLINE void store_words(void *to, lanes values) { _mm_storeu_si128(to, to_words(values)); }
#endif

#elif defined(NP_NEON)

NP_INLINE lanes greater(lanes a, lanes b) { return vmaxq_s32(a, b); }
NP_INLINE lanes lesser(lanes a, lanes b) { return vminq_s32(a, b); }

NP_INLINE lanes add_products(lanes sum, lanes x, lanes weights) {
  return vmlal_s16(sum, vmovn_s32(x), vmovn_s32(weights));
}

NP_INLINE lanes add_words(lanes sum, const uint8_t *in, lanes weights) {
  const int16x4_t x = vreinterpret_s16_s32(vdup_n_s32(load_group(in)));
  sum = vmlal_lane_s16(sum, vmovn_s32(weights), x, 0);
  return vmlal_lane_s16(sum, vshrn_n_s32(weights, 16), x, 1);
}

NP_INLINE lanes add_bytes(lanes sum, const uint8_t *in, lanes weights) {
  const int8x16_t x = (int8x16_t)vdupq_n_s32(load_group(in)), w = (int8x16_t)weights;
#ifdef __ARM_FEATURE_DOTPROD
  return vdotq_s32(sum, w, x);
#else
  const int16x8_t low = vmull_s8(vget_low_s8(w), vget_low_s8(x));
  return vpadalq_s16(sum, vpaddq_s16(low, vmull_high_s8(w, x)));
#endif
}

NP_INLINE lanes load_bytes(const void *from) {
  return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_s32(load_group(from)))));
}

NP_INLINE lanes load_words(const void *from) { return vmovl_s16(vld1_s16(from)); }

NP_INLINE void store_bytes(void *to, lanes values) {
  const int16x4_t words = vqmovn_s32(values);
  vst1_lane_s32(to, (int32x2_t)vqmovn_s16(vcombine_s16(words, words)), 0);
}

NP_INLINE void store_words(void *to, lanes values) { vst1_s16(to, vqmovn_s32(values)); }

#else

typedef uint32_t unsigned_lanes __attribute__((vector_size(sizeof(lanes))));

NP_INLINE lanes greater(lanes a, lanes b) { return a ^ ((a ^ b) & (a < b)); }
NP_INLINE lanes lesser(lanes a, lanes b) { return a ^ ((a ^ b) & (a > b)); }

// Each lane's n-th signed field of so many bits.
NP_INLINE lanes field(lanes values, int n, int bits) {
  return (lanes)((unsigned_lanes)values << (32 - (n + 1) * bits)) >> (32 - bits);
}

NP_INLINE lanes add_products(lanes sum, lanes x, lanes weights) {
  return sum + x * field(weights, 0, 16);
}

NP_INLINE lanes add_words(lanes sum, const uint8_t *in, lanes weights) {
  for (int i = 0; i < 2; i++) sum += field(weights, i, 16) * ((const int16_t *)in)[i];
  return sum;
}

NP_INLINE lanes add_bytes(lanes sum, const uint8_t *in, lanes weights) {
  for (int i = 0; i < 4; i++) sum += field(weights, i, 8) * (int8_t)in[i];
  return sum;
}

NP_INLINE lanes load_bytes(const void *from) {
  const int8_t *x = from;
  return (lanes){x[0], x[1], x[2], x[3]};
}

NP_INLINE lanes load_words(const void *from) {
  const int16_t *x = from;
  return (lanes){x[0], x[1], x[2], x[3]};
}

NP_INLINE void store_bytes(void *to, lanes values) {
  values = greater(lesser(values, (lanes){0} + INT8_MAX), (lanes){0} + INT8_MIN);
  for (int i = 0; i < LANES; i++) ((int8_t *)to)[i] = (int8_t)values[i];
}

NP_INLINE void store_words(void *to, lanes values) {
  values = greater(lesser(values, (lanes){0} + INT16_MAX), (lanes){0} + INT16_MIN);
  for (int i = 0; i < LANES; i++) ((int16_t *)to)[i] = (int16_t)values[i];
}

#endif
