// lanes.h for NEON, with or without the dot product.
#pragma once

#include <arm_neon.h>

// Keeps the steps in the order that they are written in.
#define FINISH(value) __asm__ volatile("" : "+w"(value))

enum { VECTORS = 4, TILE = 4, DENSE_BLOCKS = 1 };
typedef int32x4_t lanes;

NP_INLINE lanes greater(lanes a, lanes b) { return vmaxq_s32(a, b); }
NP_INLINE lanes lesser(lanes a, lanes b) { return vminq_s32(a, b); }
NP_INLINE lanes times(lanes a, lanes b) { return vmulq_s32(a, b); }

NP_INLINE void add_byte_group(lanes sums[TILE][VECTORS], const uint8_t *in, int64_t step,
                              const int8_t *group) {
#ifdef __ARM_FEATURE_DOTPROD
  NP_UNROLL
  for (int i = 0; i < TILE * VECTORS; i++) {
    const int8x16_t x = (int8x16_t)vld1q_dup_s32((const int32_t *)(in + i / 4 * step));
    sums[i / 4][i % 4] = vdotq_s32(sums[i / 4][i % 4], vld1q_s8(group + i % 4 * 16), x);
  }
#else
  // Four products of weights within +-63 add up in 16 bits.
  const int8x16x4_t w = vld4q_s8(group);
  NP_UNROLL
  for (int p = 0; p < TILE; p++) {
    const int8x16x4_t x = vld4q_dup_s8((const int8_t *)in + p * step);
    int16x8_t low = vmull_s8(vget_low_s8(w.val[0]), vget_low_s8(x.val[0]));
    int16x8_t high = vmull_high_s8(w.val[0], x.val[0]);
    NP_UNROLL
    for (int i = 1; i < 4; i++) {
      low = vmlal_s8(low, vget_low_s8(w.val[i]), vget_low_s8(x.val[i]));
      high = vmlal_high_s8(high, w.val[i], x.val[i]);
    }
    sums[p][0] = vaddw_s16(sums[p][0], vget_low_s16(low));
    sums[p][1] = vaddw_high_s16(sums[p][1], low);
    sums[p][2] = vaddw_s16(sums[p][2], vget_low_s16(high));
    sums[p][3] = vaddw_high_s16(sums[p][3], high);
  }
#endif
}

NP_INLINE void add_group(lanes sums[TILE][VECTORS], const uint8_t *in, int64_t step,
                         const uint8_t *group, const int bytes) {
  if (bytes == 1) {
    add_byte_group(sums, in, step, (const int8_t *)group);
    return;
  }
  const int16x8x2_t w[2] = {vld2q_s16((const int16_t *)group),
                            vld2q_s16((const int16_t *)group + 16)};
  NP_UNROLL
  for (int i = 0; i < 2 * TILE; i++) {
    const int16x4_t x = vld1_s16((const int16_t *)(in + i / 2 * step));
    lanes *pair = sums[i / 2] + i % 2 * 2;
    pair[0] = vmlal_lane_s16(pair[0], vget_low_s16(w[i % 2].val[0]), x, 0);
    pair[1] = vmlal_high_lane_s16(pair[1], w[i % 2].val[0], x, 0);
    pair[0] = vmlal_lane_s16(pair[0], vget_low_s16(w[i % 2].val[1]), x, 1);
    pair[1] = vmlal_high_lane_s16(pair[1], w[i % 2].val[1], x, 1);
  }
}

NP_INLINE int16x8_t load_eight(const void *from, int index, const int bytes) {
  return bytes == 1 ? vmovl_s8(vld1_s8((const int8_t *)from + 8 * index))
                    : vld1q_s16((const int16_t *)from + 8 * index);
}

typedef struct {
  int16x8_t first[2], second[2];
} pixel_pair;

NP_INLINE pixel_pair load_pair(const uint8_t *in, const int bytes) {
  return (pixel_pair){{load_eight(in, 0, bytes), load_eight(in, 1, bytes)},
                      {load_eight(in, 2, bytes), load_eight(in, 3, bytes)}};
}

NP_INLINE void add_pair(lanes sums[VECTORS], pixel_pair x, const uint8_t *weights, const int both) {
  NP_UNROLL
  for (int half = 0; half < 2; half++, sums += 2) {
    const int16x8x2_t w = vld2q_s16((const int16_t *)weights + 16 * half);
    sums[0] = vmlal_s16(sums[0], vget_low_s16(x.first[half]), vget_low_s16(w.val[0]));
    sums[1] = vmlal_high_s16(sums[1], x.first[half], w.val[0]);
    if (!both) continue;
    sums[0] = vmlal_s16(sums[0], vget_low_s16(x.second[half]), vget_low_s16(w.val[1]));
    sums[1] = vmlal_high_s16(sums[1], x.second[half], w.val[1]);
  }
}

NP_INLINE void load_pixel(lanes values[VECTORS], const void *from, const int bytes) {
  NP_UNROLL
  for (int half = 0; half < 2; half++) {
    values[2 * half] = vmovl_s16(vget_low_s16(load_eight(from, half, bytes)));
    values[2 * half + 1] = vmovl_high_s16(load_eight(from, half, bytes));
  }
}

NP_INLINE void store_pixel(void *to, const lanes values[VECTORS], const int bytes) {
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(values[0]), values[1]);
  const int16x8_t high = vqmovn_high_s32(vqmovn_s32(values[2]), values[3]);
  if (bytes == 1) {
    vst1q_s8(to, vqmovn_high_s16(vqmovn_s16(low), high));
  } else {
    vst1q_s16(to, low), vst1q_s16((int16_t *)to + 8, high);
  }
}

typedef struct {
  lanes shift[4];  // negated
  int16x8_t multiplier[2];
  const int16_t *gain;
} scaling;

NP_INLINE scaling load_scaling(const np_row r, int64_t block) {
  const int64_t at = block * NP_BLOCK;
  scaling c = {.multiplier = {vld1q_s16(r.multiplier + at), vld1q_s16(r.multiplier + at + 8)},
               .gain = r.gain + at};
  NP_UNROLL
  for (int i = 0; i < 4; i++) c.shift[i] = vnegq_s32(vld1q_s32(r.shift + at + 4 * i));
  return c;
}

#define EACH_HALF(statement)    \
  NP_UNROLL                     \
  for (int i = 0; i < 8; i++) { \
    statement;                  \
    FINISH(words[i]);           \
  }

// Four pixels, as halves of eight channels.
NP_INLINE void store_words(uint8_t *out, int16x8_t words[8], const int16x8_t multiplier[2]) {
  EACH_HALF(words[i] = vqrdmulhq_s16(words[i], multiplier[i % 2]))
  int8x8_t low[4];
  NP_UNROLL
  for (int p = 0; p < 4; p++) low[p] = vqmovn_s16(words[2 * p]);
  NP_UNROLL
  for (int p = 0; p < 4; p++) {
    vst1q_s8((int8_t *)out + p * NP_BLOCK, vqmovn_high_s16(low[p], words[2 * p + 1]));
  }
}

NP_INLINE void store_scaled(const np_row r, const scaling c, lanes sums[4][VECTORS], int64_t at) {
  NP_UNROLL
  for (int i = 0; i < 16; i++) {
    sums[i / 4][i % 4] = vshlq_s32(sums[i / 4][i % 4], c.shift[i % 4]);
    FINISH(sums[i / 4][i % 4]);
  }
  int16x4_t low[8];
  int16x8_t words[8];
  NP_UNROLL
  for (int i = 0; i < 8; i++) low[i] = vqmovn_s32(sums[i / 2][i % 2 * 2]);
  EACH_HALF(words[i] = vqmovn_high_s32(low[i], sums[i / 2][i % 2 * 2 + 1]))
  if (r.in[1]) {
    int16x8_t added[8];
    EACH_HALF(added[i] = load_eight(r.in[1] + at, i, 1); FINISH(added[i]))
    EACH_HALF(added[i] = vmulq_s16(added[i], vld1q_s16(c.gain + i % 2 * 8)); FINISH(added[i]))
    EACH_HALF(words[i] = vqaddq_s16(words[i], added[i]))
  }
  store_words(r.out + at, words, c.multiplier);
}
