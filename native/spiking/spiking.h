// Spiking networks. runtime/spiking/reference.py defines the arithmetic.
#pragma once

#include "neuro_perception.h"

typedef struct {
  uint8_t y, x;
  uint16_t count;
  uint32_t channel;
} np_spike;

// Channels are padded to `lanes`, a multiple of 16. Arrays are offsets into one arena.
typedef struct {
  int64_t in_height, in_width, in_channels, height, width, lanes;
  int64_t kernel, stride, padding, pool, is_depthwise, is_recurrent, has_bias;
  int64_t threshold, subtracts;  // A threshold of 0 marks the read-out, which only sums.
  int64_t weights, feedback;     // int16 [row][column][in][lanes] and [in][lanes], gain included
  // If sparse, both hold only their blocks of 16 lanes that are not all zero, in `weights`. Then
  // `starts` has the first block of each input, and `columns` each block's first lane, as int32.
  int64_t is_sparse, starts, columns;
  int64_t bias, leak, membranes;  // int16
  int64_t sums;                   // int32, all zero between steps except in the read-out
  int64_t awake;                  // uint8 for each position: it has input, or a charged membrane
  int64_t spikes, spike_count;    // what the last step gave, after pooling
  int64_t fired;                  // spikes so far
} np_spiking_layer;

// `indices` are into the first layer's rows x columns x channels. `scratch` holds `count` spikes.
NP_API void np_spiking_step(const np_isa *isa, uint8_t *arena, np_spiking_layer *layers,
                            int64_t layer_count, const uint32_t *indices, const uint8_t *counts,
                            int64_t count, np_spike *scratch);

// Training, in float. Arrays are clips x steps x rows x columns x channels.

typedef struct {
  int64_t clips, steps, height, width, channels, pool;
} np_lif_shape;

// Turns `currents` into the membranes before their reset, and adds the pooled spikes to `spikes`.
NP_API void np_lif_forward(const np_isa *isa, const np_lif_shape *shape, float *currents,
                           const float *leak, const float *first, float *spikes);
// Turns those membranes into the currents' gradient. `carried` is scratch for one step.
NP_API void np_lif_backward(const np_isa *isa, const np_lif_shape *shape, float *membranes,
                            const float *leak, const float *first, const float *spike_gradient,
                            float *leak_gradient, float *carried);

typedef struct {
  int64_t in_height, in_width, in_channels, height, width, channels, kernel, stride, padding;
} np_sparse_shape;

// A convolution of spikes given by frame and index. Adds to `maps`, or with `is_backward` from
// them to `weights`, which are [row][column][in][out].
NP_API void np_sparse_convolve(const np_sparse_shape *shape, const int32_t *frames,
                               const int32_t *indices, const float *counts, int64_t count,
                               float *weights, float *maps, int32_t is_backward);

// The first and the last output along an axis that an input reaches.
static inline void np_reach(int at, int kernel, int stride, int padding, int size, int range[2]) {
  const int low = at + padding - kernel + stride, high = (at + padding) >> (stride - 1);
  range[0] = low < 0 ? 0 : low >> (stride - 1);
  range[1] = high < size ? high : size - 1;
}
