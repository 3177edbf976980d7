// The entry points for spiking networks.
#include "isa.h"

void np_spiking_step(const np_isa *isa, uint8_t *arena, np_spiking_layer *layers,
                     int64_t layer_count, const uint32_t *indices, const uint8_t *counts,
                     int64_t count, np_spike *scratch) {
  const uint32_t channels = (uint32_t)layers->in_channels, width = (uint32_t)layers->in_width;
  int64_t found = 0;
  for (int64_t i = 0; i < count; i++) {
    const uint32_t at = indices[i] / channels, y = at / width;
    scratch[found] =
        (np_spike){(uint8_t)y, (uint8_t)(at % width), counts[i], indices[i] % channels};
    found += y < layers->in_height;
  }
  const np_spike *spikes = scratch;
  for (np_spiking_layer *l = layers; l < layers + layer_count; l++) {
    isa->spiking(l, arena, spikes, found);
    spikes = (const np_spike *)(arena + l->spikes), found = l->spike_count;
  }
}

void np_lif_forward(const np_isa *isa, const np_lif_shape *shape, float *currents,
                    const float *leak, const float *first, float *spikes) {
  isa->lif_forward(shape, currents, leak, first, spikes);
}

void np_lif_backward(const np_isa *isa, const np_lif_shape *shape, float *membranes,
                     const float *leak, const float *first, const float *spike_gradient,
                     float *leak_gradient, float *carried) {
  isa->lif_backward(shape, membranes, leak, first, spike_gradient, leak_gradient, carried);
}

void np_sparse_convolve(const np_sparse_shape *shape, const int32_t *frames, const int32_t *indices,
                        const float *counts, int64_t count, float *weights, float *maps,
                        int32_t is_backward) {
  const np_sparse_shape s = *shape;
  const uint32_t channels = (uint32_t)s.in_channels, width = (uint32_t)s.in_width;
  for (int64_t i = 0; i < count; i++) {
    const uint32_t at = (uint32_t)indices[i] / channels, channel = (uint32_t)indices[i] % channels;
    const int in_y = (int)(at / width), in_x = (int)(at % width);
    const float times = counts[i];
    int rows[2], columns[2];
    np_reach(in_y, s.kernel, s.stride, s.padding, s.height, rows);
    np_reach(in_x, s.kernel, s.stride, s.padding, s.width, columns);
    for (int y = rows[0]; y <= rows[1]; y++) {
      for (int x = columns[0]; x <= columns[1]; x++) {
        const int64_t tap =
            (in_y + s.padding - y * s.stride) * s.kernel + in_x + s.padding - x * s.stride;
        float *w = weights + (tap * channels + channel) * s.channels;
        float *map = maps + ((frames[i] * s.height + y) * s.width + x) * s.channels;
        float *restrict to = is_backward ? w : map, *restrict from = is_backward ? map : w;
        int k = 0;
        for (; k + 4 <= s.channels; k += 4) *(quad *)(to + k) += times * *(const quad *)(from + k);
        for (; k < s.channels; k++) to[k] += times * from[k];
      }
    }
  }
}
