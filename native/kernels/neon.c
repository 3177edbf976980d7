// Plain NEON, as on the Cortex-A53 and A72.
#include "lanes.h"

enum { PIXELS = 2 };

// Four products of weights within +-63 add up in 16 bits, so one widening serves a whole block.
void np_pointwise_neon(const np_row *row) {
  const np_row r = *row;
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const int32_t *bias = (const int32_t *)r.bias + b * NP_BLOCK;
    const scaling constants = load_scaling(r, b);
    for (int64_t x = 0; x < r.width; x += PIXELS) {
      int32x4_t halves[PIXELS][8];  // two lanes a channel
      NP_UNROLL
      for (int i = 0; i < 8 * PIXELS; i++) halves[i / 8][i % 8] = vdupq_n_s32(0);
      const int8_t *w = r.weights + b * r.in_blocks * 256;
      const uint8_t *in = r.in[0] + x * NP_BLOCK;
      for (int64_t k = 0; k < r.in_blocks; k++, w += 256, in += r.in_pitch) {
        int8x16_t quads[PIXELS][4];
        NP_UNROLL
        for (int i = 0; i < 4 * PIXELS; i++) {
          quads[i / 4][i % 4] = vreinterpretq_s8_s32(vld1q_dup_s32((const int32_t *)in + i));
        }
        NP_UNROLL
        for (int group = 0; group < 4; group++) {
          NP_UNROLL
          for (int p = 0; p < PIXELS; p++) {
            int8x16_t weights = vld1q_s8(w + 16 * group);
            int16x8_t low = vmull_s8(vget_low_s8(weights), vget_low_s8(quads[p][0]));
            int16x8_t high = vmull_high_s8(weights, quads[p][0]);
            NP_UNROLL
            for (int quad = 1; quad < 4; quad++) {
              weights = vld1q_s8(w + 64 * quad + 16 * group);
              low = vmlal_s8(low, vget_low_s8(weights), vget_low_s8(quads[p][quad]));
              high = vmlal_high_s8(high, weights, quads[p][quad]);
            }
            halves[p][2 * group] = vpadalq_s16(halves[p][2 * group], low);
            halves[p][2 * group + 1] = vpadalq_s16(halves[p][2 * group + 1], high);
          }
        }
      }
      NP_UNROLL
      for (int p = 0; p < PIXELS; p++) {
        int32x4_t sums[4];
        NP_UNROLL
        for (int i = 0; i < 4; i++) {
          sums[i] = vaddq_s32(vpaddq_s32(halves[p][2 * i], halves[p][2 * i + 1]),
                              vld1q_s32(bias + 4 * i));
        }
        store_scaled_pixel(r, constants, sums, b * r.out_pitch + (x + p) * NP_BLOCK);
      }
    }
  }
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
               rescale(low, high, multiplier));
    }
  }
}
