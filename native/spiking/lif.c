// Training's neurons over whole clips, with pooling, in one pass each way.
#include <string.h>

#include "isa.h"
#include "neuron.h"

NP_INLINE int64_t pooled_at(const np_lif_shape s, int64_t frame, int y, int x) {
  const int shift = s.pool == 2;
  return ((frame * (s.height >> shift) + (y >> shift)) * (s.width >> shift) + (x >> shift)) *
         s.channels;
}

void NP_PIXELS(np_lif_forward)(const np_lif_shape *shape, float *currents,
                               const float *restrict leak, const float *first, float *spikes) {
  const np_lif_shape s = *shape;
  const int64_t size = s.height * s.width * s.channels;
  for (int64_t frame = 0; frame < s.clips * s.steps; frame++) {
    float *restrict now = currents + frame * size;
    const float *restrict before = frame % s.steps ? now - size : first + frame / s.steps * size;
    for (int y = 0; y < s.height; y++) {
      for (int x = 0; x < s.width; x++, now += s.channels, before += s.channels) {
        float *restrict out = spikes + pooled_at(s, frame, y, x);
        for (int k = 0; k < s.channels; k++) {
          now[k] = lif_charge(before[k], leak[k], now[k]);
          out[k] += now[k] >= 1 ? 1.0f : 0.0f;
        }
      }
    }
  }
}

void NP_PIXELS(np_lif_backward)(const np_lif_shape *shape, float *membranes,
                                const float *restrict leak, const float *first,
                                const float *spike_gradient, float *restrict leak_gradient,
                                float *carried) {
  const np_lif_shape s = *shape;
  const int64_t size = s.height * s.width * s.channels;
  for (int64_t frame = s.clips * s.steps - 1; frame >= 0; frame--) {
    if (frame % s.steps == s.steps - 1) memset(carried, 0, size * sizeof *carried);
    float *restrict now = membranes + frame * size, *restrict later = carried;
    const float *restrict before = frame % s.steps ? now - size : first + frame / s.steps * size;
    for (int y = 0; y < s.height; y++) {
      for (int x = 0; x < s.width; x++) {
        const float *restrict given = spike_gradient + pooled_at(s, frame, y, x);
        for (int k = 0; k < s.channels; k++) {
          const float gradient = lif_gradient(now[k], given[k], later[k]);
          leak_gradient[k] += gradient * (before[k] < 1 ? before[k] : 0);
          now[k] = gradient, later[k] = leak[k] * gradient;
        }
        now += s.channels, before += s.channels, later += s.channels;
      }
    }
  }
}
