#include <arm_neon.h>

#include "isa.h"

NP_INLINE void add_spikes(int32_t *sums, const int16_t *weights, int lanes, const np_spike *spikes,
                          int64_t count) {
  int32x4_t total[4];
  for (int k = 0; k < 4; k++) total[k] = vld1q_s32(sums + 4 * k);
  for (int64_t i = 0; i < count; i++) {
    const int16_t *row = weights + spikes[i].channel * lanes, times = (int16_t)spikes[i].count;
    for (int k = 0; k < 2; k++) {
      const int16x8_t w = vld1q_s16(row + 8 * k);
      total[2 * k] = vmlal_n_s16(total[2 * k], vget_low_s16(w), times);
      total[2 * k + 1] = vmlal_high_n_s16(total[2 * k + 1], w, times);
    }
  }
  for (int k = 0; k < 4; k++) vst1q_s32(sums + 4 * k, total[k]);
}

NP_INLINE uint32_t update(const np_neurons *n, int at, int lane, int *charged) {
  const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
  const int16x8_t threshold = vdupq_n_s16(n->threshold);
  uint32_t mask = 0;
  for (int k = 0; k < 16; k += 8) {
    int32_t *sums = n->sums + at + k;
    const int16x8_t old = vld1q_s16(n->membranes + at + k), bias = vld1q_s16(n->bias + lane + k);
    const int16x8_t size = vqdmulhq_s16(vabsq_s16(old), vld1q_s16(n->leak + lane + k));
    const int16x8_t kept = vbslq_s16(vcltzq_s16(old), vnegq_s16(size), size);
    const int32x4_t low = vaddl_s16(vget_low_s16(kept), vget_low_s16(bias));
    const int32x4_t high = vaddl_high_s16(kept, bias);
    int16x8_t v = vqmovn_high_s32(vqmovn_s32(vaddq_s32(low, vld1q_s32(sums))),
                                  vaddq_s32(high, vld1q_s32(sums + 4)));
    v = vmaxq_s16(v, vdupq_n_s16(-32767));
    const uint16x8_t fired = vcgeq_s16(v, threshold);
    v = vsubq_s16(v, vandq_s16(n->subtracts ? threshold : v, vreinterpretq_s16_u16(fired)));
    vst1q_s16(n->membranes + at + k, v);
    vst1q_s32(sums, vdupq_n_s32(0)), vst1q_s32(sums + 4, vdupq_n_s32(0));
    *charged |= vmaxvq_u16(vreinterpretq_u16_s16(v));
    mask |= (uint32_t)vaddvq_u16(vandq_u16(fired, bits)) << k;
  }
  return mask;
}

#define LAYER_STEP np_spiking_neon
#include "layer.h"
