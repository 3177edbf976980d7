// Plain C, for processors with none of the other instruction sets.
#include "lanes.h"

void np_pointwise_portable(const np_row *row) {
  const np_row r = *row;
  for (int64_t b = 0; b < r.out_blocks; b++) {
    for (int64_t x = 0; x < r.width; x++) {
      int32_t sums[NP_BLOCK];
      for (int c = 0; c < NP_BLOCK; c++) sums[c] = ((const int32_t *)r.bias)[b * NP_BLOCK + c];
      const int8_t *w = r.weights + b * r.in_blocks * NP_BLOCK * NP_BLOCK;
      for (int64_t quad = 0; quad < 4 * r.in_blocks; quad++, w += 4 * NP_BLOCK) {
        const int8_t *in =
            (const int8_t *)r.in[0] + quad / 4 * r.in_pitch + x * NP_BLOCK + quad % 4 * 4;
        for (int c = 0; c < NP_BLOCK; c++) {
          sums[c] += (int16_t)(w[4 * c] * in[0] + w[4 * c + 1] * in[1] + w[4 * c + 2] * in[2] +
                               w[4 * c + 3] * in[3]);
        }
      }
      for (int c = 0; c < NP_BLOCK; c++) {
        store_scaled_channel(r, b * NP_BLOCK + c, sums[c], b * r.out_pitch + x * NP_BLOCK + c);
      }
    }
  }
}

void np_depthwise_portable(const np_row *row) {
  const np_row r = *row;
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const int8_t *w = r.weights + b * 9 * NP_BLOCK;
    for (int64_t x = 0; x < r.width; x++) {
      int16_t sums[NP_BLOCK];
      for (int c = 0; c < NP_BLOCK; c++) sums[c] = ((const int16_t *)r.bias)[b * NP_BLOCK + c];
      for (int tap = 0; tap < 9; tap++) {
        const int8_t *in = (const int8_t *)r.in[tap / 3] + b * r.in_pitch +
                           (x * r.stride + tap % 3 - 1) * NP_BLOCK;
        for (int c = 0; c < NP_BLOCK; c++) sums[c] += w[tap * NP_BLOCK + c] * in[c];
      }
      uint8_t *out = r.out + b * r.out_pitch + x * NP_BLOCK;
      for (int c = 0; c < NP_BLOCK; c++) out[c] = rescale(sums[c], r.multiplier[b * NP_BLOCK + c]);
    }
  }
}
