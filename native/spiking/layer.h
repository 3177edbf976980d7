// One step of one layer. The including file first defines, for 16 lanes:
//   add_spikes(sums, weights, lanes, spikes, count): adds each spike's row of weights
//   update(neurons, at, lane, charged): steps the neurons, and returns a bit for each that fired
// and names the function LAYER_STEP.
#include <string.h>

// Adds the rows of some spikes, where the row of channel 0 is the layer's `first`.
NP_INLINE void add_sparse_rows(const np_spiking_layer *l, const uint8_t *arena, int32_t *sums,
                               int64_t first, const np_spike *spikes, int64_t count) {
  const int16_t *weights = (const int16_t *)(arena + l->weights);
  const int32_t *starts = (const int32_t *)(arena + l->starts) + first;
  const int32_t *columns = (const int32_t *)(arena + l->columns);
  for (int64_t i = 0; i < count; i++) {
    const np_spike s = spikes[i];
    for (int64_t k = starts[s.channel], end = starts[s.channel + 1]; k < end; k++) {
      add_spikes(sums + columns[k], weights + 16 * k, 0, &s, 1);
    }
  }
}

NP_INLINE void spread(const np_spiking_layer *l, uint8_t *arena, const np_spike *spikes,
                      int64_t count, const int lanes, const int is_sparse) {
  const int16_t *weights = (const int16_t *)(arena + l->weights);
  int32_t *sums = (int32_t *)(arena + l->sums);
  uint8_t *awake = arena + l->awake;
  const int kernel = (int)l->kernel, stride = (int)l->stride, padding = (int)l->padding;
  const int height = (int)l->height, width = (int)l->width, is_depthwise = (int)l->is_depthwise;
  const int64_t tap = (is_depthwise ? 1 : l->in_channels) * lanes;
  for (int64_t first = 0, end; first < count; first = end) {
    const np_spike s = spikes[first];
    for (end = first + 1; end < count && spikes[end].y == s.y && spikes[end].x == s.x;) end++;
    int rows[2], columns[2];
    np_reach(s.y, kernel, stride, padding, height, rows);
    np_reach(s.x, kernel, stride, padding, width, columns);
    for (int y = rows[0]; y <= rows[1]; y++) {
      for (int x = columns[0]; x <= columns[1]; x++) {
        const int at = y * width + x;
        const int place = (s.y + padding - y * stride) * kernel + s.x + padding - x * stride;
        int32_t *sum = sums + at * lanes;
        awake[at] = 1;
        if (is_sparse) {
          add_sparse_rows(l, arena, sum, place * l->in_channels, spikes + first, end - first);
          continue;
        }
        const int16_t *w = weights + place * tap;
        if (is_depthwise) {
          for (int64_t i = first; i < end; i++) {
            sum[spikes[i].channel] += w[spikes[i].channel] * spikes[i].count;
          }
        } else {
          for (int k = 0; k < lanes; k += 16) {
            add_spikes(sum + k, w + k, lanes, spikes + first, end - first);
          }
        }
      }
    }
  }
}

NP_INLINE void fire(np_spiking_layer *l, uint8_t *arena, const int pool) {
  const np_neurons neurons = {(int32_t *)(arena + l->sums),
                              (int16_t *)(arena + l->membranes),
                              (const int16_t *)(arena + l->bias),
                              (const int16_t *)(arena + l->leak),
                              (int16_t)l->threshold,
                              (int)l->subtracts};
  uint8_t *awake = arena + l->awake;
  np_spike *out = (np_spike *)(arena + l->spikes);
  const int lanes = (int)l->lanes, width = (int)l->width, height = (int)l->height;
  const int restless = l->has_bias || l->is_recurrent;
  int64_t found = 0, fired = 0;
  for (int y = 0; y < height; y += pool) {
    for (int x = 0; x < width; x += pool) {
      int charged[4] = {0};
      for (int lane = 0; lane < lanes; lane += 16) {
        uint32_t masks[4] = {0};
        for (int i = 0; i < pool * pool; i++) {
          const int at = (y + i / 2) * width + x + i % 2;
          if (awake[at] | restless)
            masks[i] = update(&neurons, at * lanes + lane, lane, charged + i);
        }
        for (uint32_t any = masks[0] | masks[1] | masks[2] | masks[3]; any; any &= any - 1) {
          const int bit = __builtin_ctz(any);
          int count = 0;
          for (int i = 0; i < pool * pool; i++) count += masks[i] >> bit & 1;
          out[found++] = (np_spike){(uint8_t)(y / pool), (uint8_t)(x / pool), (uint16_t)count,
                                    (uint32_t)(lane + bit)};
          fired += count;
        }
      }
      for (int i = 0; i < pool * pool; i++) awake[(y + i / 2) * width + x + i % 2] = !!charged[i];
    }
  }
  l->spike_count = found, l->fired += fired;
}

void LAYER_STEP(np_spiking_layer *l, uint8_t *arena, const np_spike *spikes, int64_t count) {
  int32_t *sums = (int32_t *)(arena + l->sums);
  const int lanes = (int)l->lanes;
  for (int i = 0; !l->threshold && i < lanes; i++) sums[i] = ((int16_t *)(arena + l->bias))[i];
  const np_spike *own = (const np_spike *)(arena + l->spikes);
  if (l->is_sparse) {
    spread(l, arena, spikes, count, lanes, 1);
    const int64_t feedback = l->kernel * l->kernel * l->in_channels;
    if (l->is_recurrent) add_sparse_rows(l, arena, sums, feedback, own, l->spike_count);
  } else if (lanes == 16) {  // Constant widths let the compiler unroll the common layers.
    spread(l, arena, spikes, count, 16, 0);
  } else if (lanes == 32) {
    spread(l, arena, spikes, count, 32, 0);
  } else {
    spread(l, arena, spikes, count, lanes, 0);
  }
  for (int k = 0; l->is_recurrent && !l->is_sparse && k < lanes; k += 16) {
    add_spikes(sums + k, (const int16_t *)(arena + l->feedback) + k, lanes, own, l->spike_count);
  }
  if (l->threshold && l->pool == 2) fire(l, arena, 2);
  if (l->threshold && l->pool == 1) fire(l, arena, 1);
}
