// The pointwise kernel that passes over groups of zeros. The build compiles it for each ISA.
#include "lanes.h"

void NP_PIXELS(np_sparse)(const np_row *row) {
  const np_row r = *row;
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const scaling constants = load_scaling(r, b);
    const int64_t first = r.starts[b], end = r.starts[b + 1];
    for (int64_t x = 0; x < r.width; x += TILE) {
      lanes sums[TILE][VECTORS];
      start_tile(sums, (const int32_t *)r.bias + b * NP_BLOCK);
      const uint8_t *in = r.in[0] + x * NP_BLOCK;
      for (int64_t i = first; i < end; i++) {
        add_group(sums, in + r.columns[i], NP_BLOCK, (const uint8_t *)r.weights + i * GROUP_BYTES,
                  1);
      }
      NP_UNROLL
      for (int p = 0; p < TILE; p += 4) {
        store_scaled(r, constants, sums + p, b * r.out_pitch + (x + p) * NP_BLOCK);
      }
    }
  }
}
