// NEON with the dot product, as on the Cortex-A76 and A78.
#include "lanes.h"

// A macro, because the lane must be a literal.
#define ACCUMULATE(quad)                                                  \
  NP_UNROLL                                                               \
  for (int i = 0; i < 4; i++) {                                           \
    const int8x16_t weights = vld1q_s8(w + 64 * quad + 16 * i);           \
    NP_UNROLL                                                             \
    for (int p = 0; p < TILE; p++) {                                      \
      sums[p][i] = vdotq_laneq_s32(sums[p][i], weights, pixels[p], quad); \
    }                                                                     \
  }

void np_pointwise_neondot(const np_row *row) {
  const np_row r = *row;
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const scaling constants = load_scaling(r, b);
    for (int64_t x = 0; x < r.width; x += TILE) {
      int32x4_t sums[TILE][4];
      start_tile(sums, (const int32_t *)r.bias + b * NP_BLOCK);
      const int8_t *w = r.weights + b * r.in_blocks * 256;
      const int8_t *in = (const int8_t *)r.in[0] + x * NP_BLOCK;
      for (int64_t k = 0; k < r.in_blocks; k++, w += 256, in += r.in_pitch) {
        int8x16_t pixels[TILE];
        NP_UNROLL
        for (int p = 0; p < TILE; p++) pixels[p] = vld1q_s8(in + p * NP_BLOCK);
        ACCUMULATE(0)
        ACCUMULATE(1)
        ACCUMULATE(2)
        ACCUMULATE(3)
      }
      store_scaled(r, constants, sums, b * r.out_pitch + x * NP_BLOCK);
    }
  }
}
