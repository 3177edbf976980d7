// Plain NEON, as on the Cortex-A53 and A72.
#include "lanes.h"

// Adds a block of inputs to eight channels of a tile, two lanes a channel. Four products of weights
// within +-63 add up in 16 bits, so one widening serves the whole block.
NP_INLINE void add_block(lanes pairs[TILE][4], const uint8_t *in, const int8_t *w,
                         const int is_first) {
  int8x16_t weights[4][2];
  NP_UNROLL
  for (int i = 0; i < 8; i++)
    weights[i / 2][i % 2] = vld1q_s8(w + i / 2 * GROUP_BYTES + i % 2 * 16);
  NP_UNROLL
  for (int p = 0; p < TILE; p++) {
    const int8x16_t pixel = vld1q_s8((const int8_t *)in + p * NP_BLOCK);
    const int8x16_t quads[4] = {
        (int8x16_t)vdupq_laneq_s32((lanes)pixel, 0), (int8x16_t)vdupq_laneq_s32((lanes)pixel, 1),
        (int8x16_t)vdupq_laneq_s32((lanes)pixel, 2), (int8x16_t)vdupq_laneq_s32((lanes)pixel, 3)};
    int16x8_t partial[4];
    NP_UNROLL
    for (int i = 0; i < 16; i++) {
      const int8x16_t x = quads[i / 4], own = weights[i / 4][i % 4 / 2];
      int16x8_t *sum = partial + i % 4;
      if (i % 2) {
        *sum = i < 4 ? vmull_high_s8(own, x) : vmlal_high_s8(*sum, own, x);
      } else {
        *sum = i < 4 ? vmull_s8(vget_low_s8(own), vget_low_s8(x))
                     : vmlal_s8(*sum, vget_low_s8(own), vget_low_s8(x));
      }
    }
    NP_UNROLL
    for (int i = 0; i < 4; i++) {
      pairs[p][i] = is_first ? vpaddlq_s16(partial[i]) : vpadalq_s16(pairs[p][i], partial[i]);
    }
  }
}

NP_INLINE void pointwise_half(const np_row r, int64_t b, const int half) {
  const scaling constants = load_scaling(r, b);
  const int32_t *bias = (const int32_t *)r.bias + b * NP_BLOCK + 8 * half;
  for (int64_t x = 0; x < r.width; x += TILE) {
    lanes pairs[TILE][4];
    const int8_t *w = r.weights + b * r.in_blocks * 256 + 32 * half;
    const uint8_t *in = r.in[0] + x * NP_BLOCK;
    add_block(pairs, in, w, 1);
    for (int64_t k = 1; k < r.in_blocks; k++) add_block(pairs, in + k * r.in_pitch, w + k * 256, 0);
    NP_UNROLL
    for (int p = 0; p < TILE; p++) {
      const int64_t at = b * r.out_pitch + (x + p) * NP_BLOCK;
      const lanes low = vpaddq_s32(pairs[p][0], pairs[p][1]) + load_lanes(bias, 0);
      const lanes high = vpaddq_s32(pairs[p][2], pairs[p][3]) + load_lanes(bias, 1);
      vst1_s8((int8_t *)r.out + at + 8 * half,
              vqmovn_s16(scaled_half(r, &constants, low, high, half, at)));
    }
  }
}

void np_pointwise_neon(const np_row *row) {
  for (int64_t b = 0; b < row->out_blocks; b++)
    pointwise_half(*row, b, 0), pointwise_half(*row, b, 1);
}

void np_depthwise_neon(const np_row *row) {
  const np_row r = *row;
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const int16_t *bias = (const int16_t *)r.bias + b * NP_BLOCK;
    const int16_t *m = r.multiplier + b * NP_BLOCK;
    const int16x8_t multiplier[2] = {vld1q_s16(m), vld1q_s16(m + 8)};
    int8x16_t w[9];
    NP_UNROLL
    for (int tap = 0; tap < 9; tap++) w[tap] = vld1q_s8(r.weights + (b * 9 + tap) * NP_BLOCK);
    for (int64_t x = 0; x < r.width; x++) {
      const int64_t at = b * r.in_pitch + (x * r.stride - 1) * NP_BLOCK;
      int16x8_t low = vld1q_s16(bias), high = vld1q_s16(bias + 8);
      NP_UNROLL
      for (int tap = 0; tap < 9; tap++) {
        const int8x16_t in = vld1q_s8((const int8_t *)r.in[tap / 3] + at + tap % 3 * NP_BLOCK);
        low = vmlal_s8(low, vget_low_s8(in), vget_low_s8(w[tap]));
        high = vmlal_high_s8(high, in, w[tap]);
      }
      vst1q_s8((int8_t *)r.out + b * r.out_pitch + x * NP_BLOCK,
               vqmovn_high_s16(vqmovn_s16(vqrdmulhq_s16(low, multiplier[0])),
                               vqrdmulhq_s16(high, multiplier[1])));
    }
  }
}
