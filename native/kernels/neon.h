// Requantisation, shared by the NEON kernels with and without the dot product.
#pragma once

#include <arm_neon.h>

#include "isa.h"

NP_INLINE int8x16_t rescale(int16x8_t low, int16x8_t high, const int16_t *multiplier) {
  return vqmovn_high_s16(vqmovn_s16(vqrdmulhq_s16(low, vld1q_s16(multiplier))),
                         vqrdmulhq_s16(high, vld1q_s16(multiplier + 8)));
}

NP_INLINE void store_pixel(const np_row r, const int32x4_t sums[4], int64_t b, int64_t x) {
  const int64_t at = b * r.out_pitch + x * NP_BLOCK;
  int32x4_t shifted[4];
  NP_UNROLL
  for (int i = 0; i < 4; i++) {
    shifted[i] = vshlq_s32(sums[i], vnegq_s32(vld1q_s32(r.shift + b * NP_BLOCK + 4 * i)));
  }
  int16x8_t low = vqmovn_high_s32(vqmovn_s32(shifted[0]), shifted[1]);
  int16x8_t high = vqmovn_high_s32(vqmovn_s32(shifted[2]), shifted[3]);
  if (r.in[1]) {
    const int8x16_t residual = vld1q_s8((const int8_t *)r.in[1] + at);
    const int16_t *gain = r.gain + b * NP_BLOCK;
    low = vqaddq_s16(low, vmulq_s16(vmovl_s8(vget_low_s8(residual)), vld1q_s16(gain)));
    high = vqaddq_s16(high, vmulq_s16(vmovl_high_s8(residual), vld1q_s16(gain + 8)));
  }
  vst1q_s8((int8_t *)r.out + at, rescale(low, high, r.multiplier + b * NP_BLOCK));
}
