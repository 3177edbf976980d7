#include "isa.h"

NP_INLINE void add_spikes(int32_t *restrict sums, const int16_t *restrict weights, int lanes,
                          const np_spike *spikes, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const int16_t *row = weights + spikes[i].channel * lanes;
    for (int k = 0; k < 16; k++) sums[k] += row[k] * spikes[i].count;
  }
}

NP_INLINE uint32_t update(const np_neurons *n, int at, int lane, int *charged) {
  uint32_t mask = 0;
  for (int k = 0; k < 16; k++) {
    int32_t v = n->membranes[at + k] * n->leak[lane + k] / 32768;
    v += n->sums[at + k] + n->bias[lane + k];
    v = v < -32767 ? -32767 : v > 32767 ? 32767 : v;
    if (v >= n->threshold) mask |= 1u << k, v = n->subtracts ? v - n->threshold : 0;
    n->membranes[at + k] = (int16_t)v, n->sums[at + k] = 0;
    *charged |= v;
  }
  return mask;
}

#define LAYER_STEP np_spiking_portable
#include "layer.h"
