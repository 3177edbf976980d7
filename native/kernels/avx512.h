// What the dense AVX-512 pointwise kernels share: all but their multiplications.
// The includer defines DENSE_TILE, the pixels that are summed at a time: 4 or 8.
#pragma once

#include "lanes.h"

// Adds one pixel's 16 inputs, four to each of `x`, times their weights.
typedef lanes accumulator(lanes sum, const vector x[4], const vector weights[4]);

NP_INLINE lanes add_long_sums(lanes sum, const vector x[4], const vector weights[4]) {
  NP_UNROLL
  for (int quad = 0; quad < 4; quad++) sum = add_bytes(sum, x[quad], weights[quad]);
  return sum;
}

// Adds one block of inputs to the sums of one or two blocks of outputs.
NP_INLINE void add_block(accumulator add, lanes sums[2][DENSE_TILE][1], const int blocks,
                         const uint8_t *in, const int8_t *w, int64_t weight_pitch) {
  vector weights[2][4];
  NP_UNROLL
  for (int i = 0; i < 4 * blocks; i++) {
    weights[i / 4][i % 4] = load(w + i / 4 * weight_pitch + i % 4 * 64);
  }
  NP_UNROLL
  for (int p = 0; p < DENSE_TILE; p++) {
    vector quads[4];
    NP_UNROLL
    for (int quad = 0; quad < 4; quad++) {
      quads[quad] = _mm512_set1_epi32(load_word(in + p * NP_BLOCK + 4 * quad));
    }
    NP_UNROLL
    for (int b = 0; b < blocks; b++) {
      lanes sum = add(sums[b][p][0], quads, weights[b]);
      FINISH(sum);
      sums[b][p][0] = sum;
    }
  }
}

NP_INLINE void pointwise_blocks(const np_row r, accumulator add, int64_t first, const int blocks) {
  const scaling constants[2] = {load_scaling(r, first), load_scaling(r, first + blocks - 1)};
  const int64_t weight_pitch = r.in_blocks * 256;
  for (int64_t x = 0; x < r.width; x += DENSE_TILE) {
    lanes sums[2][DENSE_TILE][1];
    NP_UNROLL
    for (int i = 0; i < blocks * DENSE_TILE; i++) {
      sums[i / DENSE_TILE][i % DENSE_TILE][0] = load_lanes(r.bias, first + i / DENSE_TILE);
    }
    const int8_t *w = r.weights + first * weight_pitch;
    const uint8_t *in = r.in[0] + x * NP_BLOCK;
    // The first block is apart, so that the bias need not be copied into every sum.
    add_block(add, sums, blocks, in, w, weight_pitch);
    for (int64_t k = 1; k < r.in_blocks; k++) {
      add_block(add, sums, blocks, in + k * r.in_pitch, w + k * 256, weight_pitch);
    }
    NP_UNROLL
    for (int i = 0; i < blocks * DENSE_TILE; i += 4) {
      const int b = i / DENSE_TILE, p = i % DENSE_TILE;
      store_scaled(r, constants[b], sums[b] + p, (first + b) * r.out_pitch + (x + p) * NP_BLOCK);
    }
  }
}

NP_INLINE void pointwise(const np_row *row, accumulator add) {
  int64_t b = 0;
  for (; b + 2 <= row->out_blocks; b += 2) pointwise_blocks(*row, add, b, 2);
  if (b < row->out_blocks) pointwise_blocks(*row, add, b, 1);
}
