// Several pixels at a time. cuda/vectors.cuh has the same names for a single one.
// A comparison's result may only be joined with & and |, or given to the functions here.
#pragma once

#include <string.h>

#include "isa.h"

#if defined(__AVX2__)
#include <immintrin.h>
#define X86(operation) _mm256_##operation
enum { LANES = 8 };
#else
#ifdef __aarch64__
#include <arm_neon.h>
#endif
enum { LANES = 4 };
#endif

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t unsigneds __attribute__((vector_size(4 * LANES)));

NP_INLINE ints ints_at(const void *from) { return *(const ints *)from; }
NP_INLINE floats floats_at(const float *from) { return *(const floats *)from; }
NP_INLINE ints all_ints(int32_t value) { return (ints){0} + value; }
NP_INLINE floats all_floats(float value) { return value - (floats){0}; }
NP_INLINE ints as_ints(floats values) { return (ints)values; }
NP_INLINE floats as_floats(ints bits) { return (floats)bits; }
NP_INLINE floats to_floats(ints values) { return __builtin_convertvector(values, floats); }
NP_INLINE ints shifted_up(ints values, int bits) { return (ints)((unsigneds)values << bits); }

#if defined(__AVX2__)

NP_INLINE floats pick(ints is, floats yes, floats no) {
  return X86(blendv_ps)(no, yes, (floats)is);
}
NP_INLINE floats larger(floats a, floats b) { return X86(max_ps)(a, b); }
NP_INLINE floats smaller(floats a, floats b) { return X86(min_ps)(a, b); }
NP_INLINE floats magnitude(floats values) { return (floats)((ints)values & INT32_MAX); }
NP_INLINE floats root(floats values) { return X86(sqrt_ps)(values); }
NP_INLINE ints most(ints a, ints b) { return (ints)X86(max_epi32)((__m256i)a, (__m256i)b); }
NP_INLINE ints least(ints a, ints b) { return (ints)X86(min_epi32)((__m256i)a, (__m256i)b); }
NP_INLINE ints squared_byte(ints a) { return (ints)X86(mullo_epi16)((__m256i)a, (__m256i)a); }
NP_INLINE int lane_bits(ints is) { return X86(movemask_ps)((floats)is); }
NP_INLINE int in_any_lane(ints is) { return lane_bits(is); }

// a0 b0 a1 b1 and so on, and back.
NP_INLINE void interleave(ints a, ints b, ints both[2]) {
  const __m256i low = X86(unpacklo_epi32)((__m256i)a, (__m256i)b);
  const __m256i high = X86(unpackhi_epi32)((__m256i)a, (__m256i)b);
  both[0] = (ints)X86(permute2x128_si256)(low, high, 0x20);
  both[1] = (ints)X86(permute2x128_si256)(low, high, 0x31);
}

NP_INLINE void deinterleave(ints first, ints second, ints apart[2]) {
  const floats low = X86(permute2f128_ps)((floats)first, (floats)second, 0x20);
  const floats high = X86(permute2f128_ps)((floats)first, (floats)second, 0x31);
  apart[0] = (ints)X86(shuffle_ps)(low, high, 0x88);
  apart[1] = (ints)X86(shuffle_ps)(low, high, 0xDD);
}

// Four floats every `stride` bytes, one run of them to each lane.
NP_INLINE void load_columns(const uint8_t *from, int64_t stride, floats columns[4]) {
  floats rows[4];
  NP_UNROLL
  for (int i = 0; i < 4; i++) {
    rows[i] = (floats)X86(loadu2_m128i)((const void *)(from + (i + 4) * stride),
                                        (const void *)(from + i * stride));
  }
  const floats pairs[4] = {X86(unpacklo_ps)(rows[0], rows[1]), X86(unpacklo_ps)(rows[2], rows[3]),
                           X86(unpackhi_ps)(rows[0], rows[1]), X86(unpackhi_ps)(rows[2], rows[3])};
  NP_UNROLL
  for (int i = 0; i < 4; i += 2) {
    columns[i] = X86(shuffle_ps)(pairs[i], pairs[i + 1], 0x44);
    columns[i + 1] = X86(shuffle_ps)(pairs[i], pairs[i + 1], 0xEE);
  }
}

// RGB pixels, one to a lane. It reads four bytes more.
NP_INLINE ints colours_at(const uint8_t *from) {
  const ints order = (ints){0, 1, 2, 3, 0, 1, 2, 3} * 0x030303 + (int32_t)0x80020100;
  const __m256i bytes = X86(loadu2_m128i)((const void *)(from + 12), (const void *)from);
  return (ints)X86(shuffle_epi8)(bytes, (__m256i)order);
}

// The sum of the differences between the bytes of each lane.
NP_INLINE ints colour_gap(ints a, ints b) {
  const __m256i gaps =
      X86(sub_epi8)(X86(max_epu8)((__m256i)a, (__m256i)b), X86(min_epu8)((__m256i)a, (__m256i)b));
  return (ints)X86(madd_epi16)(X86(maddubs_epi16)(gaps, X86(set1_epi8)(1)), X86(set1_epi16)(1));
}

// Of four cells' 2x2 codes, those of one row, times 2**24.
NP_INLINE ints top_bytes(const int8_t *codes, const int row, const int lane) {
  const ints order = (ints){0, 1, 4, 5, 8, 9, 12, 13} + 2 * row + 2 * lane;
  return (ints)X86(shuffle_epi8)(X86(broadcastsi128_si256)(_mm_loadu_si128((const void *)codes)),
                                 (__m256i)(order << 24 | 0x808080));
}

#elif defined(__aarch64__)

NP_INLINE floats pick(ints is, floats yes, floats no) { return vbslq_f32((uint32x4_t)is, yes, no); }
NP_INLINE floats larger(floats a, floats b) { return vmaxnmq_f32(a, b); }
NP_INLINE floats smaller(floats a, floats b) { return vminnmq_f32(a, b); }
NP_INLINE floats magnitude(floats values) { return vabsq_f32(values); }
NP_INLINE floats root(floats values) { return vsqrtq_f32(values); }
NP_INLINE ints most(ints a, ints b) { return vmaxq_s32(a, b); }
NP_INLINE ints least(ints a, ints b) { return vminq_s32(a, b); }
NP_INLINE ints squared_byte(ints a) { return a * a; }
NP_INLINE int lane_bits(ints is) { return vaddvq_s32(is & (ints){1, 2, 4, 8}); }
NP_INLINE int in_any_lane(ints is) { return vget_lane_u64((uint64x1_t)vmovn_s32(is), 0) != 0; }

NP_INLINE void interleave(ints a, ints b, ints both[2]) {
  both[0] = vzip1q_s32(a, b);
  both[1] = vzip2q_s32(a, b);
}

NP_INLINE void deinterleave(ints first, ints second, ints apart[2]) {
  apart[0] = vuzp1q_s32(first, second);
  apart[1] = vuzp2q_s32(first, second);
}

NP_INLINE ints top_bytes(const int8_t *codes, const int row, const int lane) {
  const ints order = (ints){0, 1, 4, 5} + 2 * row + 2 * lane;
  return (ints)vqtbl1q_s8(vld1q_s8(codes), (uint8x16_t)(order << 24 | 0x808080));
}

NP_INLINE ints colours_at(const uint8_t *from) {
  return (ints)vqtbl1q_u8(vld1q_u8(from),
                          (uint8x16_t)((ints){0, 1, 2, 3} * 0x030303 + (int32_t)0x80020100));
}

NP_INLINE ints colour_gap(ints a, ints b) {
  return (ints)vpaddlq_u16(vpaddlq_u8(vabdq_u8((uint8x16_t)a, (uint8x16_t)b)));
}

#else

NP_INLINE floats pick(ints is, floats yes, floats no) {
  return (floats)((is & (ints)yes) | (~is & (ints)no));
}
NP_INLINE floats larger(floats a, floats b) { return pick(a > b, a, b); }
NP_INLINE floats smaller(floats a, floats b) { return pick(a < b, a, b); }
NP_INLINE floats magnitude(floats values) { return (floats)((ints)values & INT32_MAX); }
NP_INLINE floats root(floats values) {
  for (int i = 0; i < LANES; i++) values[i] = __builtin_sqrtf(values[i]);
  return values;
}
NP_INLINE ints most(ints a, ints b) { return (ints)pick(a > b, (floats)a, (floats)b); }
NP_INLINE ints least(ints a, ints b) { return (ints)pick(a < b, (floats)a, (floats)b); }
NP_INLINE ints squared_byte(ints a) { return a * a; }
NP_INLINE int lane_bits(ints is) { return (is[0] & 1) | (is[1] & 2) | (is[2] & 4) | (is[3] & 8); }
NP_INLINE int in_any_lane(ints is) { return is[0] | is[1] | is[2] | is[3]; }

NP_INLINE void interleave(ints a, ints b, ints both[2]) {
  both[0] = (ints){a[0], b[0], a[1], b[1]};
  both[1] = (ints){a[2], b[2], a[3], b[3]};
}

NP_INLINE void deinterleave(ints first, ints second, ints apart[2]) {
  apart[0] = (ints){first[0], first[2], second[0], second[2]};
  apart[1] = (ints){first[1], first[3], second[1], second[3]};
}

NP_INLINE ints top_bytes(const int8_t *codes, const int row, const int lane) {
  codes += 2 * row + 2 * lane;
  return shifted_up((ints){codes[0], codes[1], codes[4], codes[5]}, 24);
}

NP_INLINE ints colours_at(const uint8_t *from) {
  int32_t words[LANES];
  for (int i = 0; i < LANES; i++) memcpy(words + i, from + 3 * i, 4);
  return ints_at(words) & 0xFFFFFF;
}

NP_INLINE ints colour_gap(ints a, ints b) {
  ints sum = {0};
  for (int shift = 0; shift < 24; shift += 8) {
    const ints gap = (a >> shift & 255) - (b >> shift & 255);
    sum += most(gap, -gap);
  }
  return sum;
}

#endif

#ifndef __AVX2__
NP_INLINE void load_columns(const uint8_t *from, int64_t stride, floats columns[4]) {
  ints rows[4], pairs[4];
  NP_UNROLL
  for (int i = 0; i < 4; i++) memcpy(rows + i, from + i * stride, sizeof *rows);
  interleave(rows[0], rows[2], pairs);
  interleave(rows[1], rows[3], pairs + 2);
  interleave(pairs[0], pairs[2], (ints *)columns);
  interleave(pairs[1], pairs[3], (ints *)columns + 2);
}
#endif

NP_INLINE ints pick_ints(ints is, ints yes, ints no) {
  return (ints)pick(is, (floats)yes, (floats)no);
}
NP_INLINE ints negated_if(ints is, ints values) { return (values ^ is) - is; }
NP_INLINE ints zero_unless(ints is, ints values) { return is & values; }

// Both vectors, or as many lanes as are left in the row.
NP_INLINE void store_some(void *to, const ints both[2], int left) {
  if (__builtin_expect(left >= 2 * LANES, 1)) {
    ((ints *)to)[0] = both[0];
    ((ints *)to)[1] = both[1];
  } else {
    const ints copy[2] = {both[0], both[1]};
    for (int i = 0; i < left; i++) memcpy((int32_t *)to + i, (const int32_t *)copy + i, 4);
  }
}

// For a row that is read soon. Between sweeps, other work empties the caches.
NP_INLINE void fetch_soon(const void *line) { __builtin_prefetch(line, 0, 2); }

NP_INLINE ints lane_numbers(void) {
  static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return ints_at(numbers);
}
