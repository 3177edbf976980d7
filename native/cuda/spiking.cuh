// Spiking networks: a step of the integer graph, and training's neurons in float.

// Tensors are [row][column][channel].
ARGUMENTS spiking_layer {
  const uint8_t *input;
  uint8_t *output;         // after pooling
  const uint8_t *before;   // the output of the step before, if there is feedback
  const int16_t *weights;  // [row][column][in][channels], then the feedback; gain included
  const int16_t *bias, *leak;
  int16_t *membranes;
  int32_t *sums;  // of the read-out, which has no neurons
  unsigned long long *fired;
  int64_t in_height, in_width, in_channels, width, channels;
  int64_t kernel, stride, padding, pool, is_depthwise, threshold, subtracts;
};

enum { LANES = 32, SLICES = 8, PATCH_TILE = LANES * SLICES };

NP_INLINE int32_t count_at(const spiking_layer &l, int y, int x, int tap, int channel) {
  y = y * (int)l.stride - (int)l.padding + tap / (int)l.kernel;
  x = x * (int)l.stride - (int)l.padding + tap % (int)l.kernel;
  if (y < 0 || x < 0 || y >= l.in_height || x >= l.in_width) return 0;
  return l.input[(y * l.in_width + x) * l.in_channels + channel];
}

// Steps one neuron, and returns whether it fired.
NP_INLINE int step_neuron(const spiking_layer &l, int64_t at, int channel, int32_t sum) {
  const int32_t v = within(l.membranes[at] * l.leak[channel] / 32768 + sum, -32767, 32767);
  const bool fires = v >= l.threshold;
  l.membranes[at] = (int16_t)(!fires ? v : l.subtracts ? v - l.threshold : 0);
  return fires;
}

// A block has LANES channels of one pooled position. Its neurons' inputs pass through shared memory
// in tiles, of which each warp takes a slice, and passes over the zeros.
KERNEL __launch_bounds__(PATCH_TILE) spiking_step(const spiking_layer l) {
  __shared__ uint8_t counts[4][PATCH_TILE];
  __shared__ int32_t partial[4][SLICES][LANES];
  const int lane = threadIdx.x % LANES, slice = threadIdx.x / LANES, pool = (int)l.pool;
  const int channel = blockIdx.y * LANES + lane, across = (int)l.width / pool;
  const int y = blockIdx.x / across * pool, x = blockIdx.x % across * pool;
  const int per_tap = l.is_depthwise ? 1 : (int)l.in_channels,
            inputs = per_tap * (int)(l.kernel * l.kernel);
  const int rows = inputs + (l.before ? (int)l.channels : 0);
  int32_t sums[4] = {0, 0, 0, 0};
  for (int start = 0; start < rows; start += PATCH_TILE) {
    const int row = start + threadIdx.x;
    for (int n = 0; n < 4; n++) {
      const bool is_shared = n < pool * pool && row < rows && !l.is_depthwise;
      counts[n][threadIdx.x] =
          !is_shared      ? 0
          : row >= inputs ? l.before[row - inputs]
                          : count_at(l, y + n / 2, x + n % 2, row / per_tap, row % per_tap);
    }
    __syncthreads();
    for (int i = slice; i < PATCH_TILE && start + i < rows && channel < l.channels; i += SLICES) {
      NP_UNROLL
      for (int n = 0; n < 4; n++) {
        int32_t count = counts[n][i];
        if (l.is_depthwise && n < pool * pool) {
          count = start + i < inputs ? count_at(l, y + n / 2, x + n % 2, start + i, channel)
                                     : l.before[start + i - inputs];
        }
        if (count) sums[n] += count * l.weights[(start + i) * l.channels + channel];
      }
    }
    __syncthreads();
  }
  for (int n = 0; n < 4; n++) partial[n][slice][lane] = sums[n];
  __syncthreads();
  if (slice || channel >= l.channels) return;
  int spikes = 0;
  for (int n = 0; n < pool * pool; n++) {
    int32_t sum = l.bias[channel];
    for (int i = 0; i < SLICES; i++) sum += partial[n][i][lane];
    if (l.sums) {
      l.sums[channel] = sum;
      return;
    }
    spikes +=
        step_neuron(l, ((y + n / 2) * l.width + x + n % 2) * l.channels + channel, channel, sum);
  }
  l.output[blockIdx.x * l.channels + channel] = (uint8_t)spikes;
  if (spikes) atomicAdd(l.fired, (unsigned long long)spikes);
}

// A thread for each channel. Blocks of the next step read the copy while others write the output.
KERNEL keep_spikes(const spiking_layer l) {
  if (thread_number() < l.channels)
    ((uint8_t *)l.before)[thread_number()] = l.output[thread_number()];
}

// As `np_lif_forward` and `np_lif_backward`. Arrays are clips x steps x rows x columns x channels.
ARGUMENTS lif_clips {
  float *currents;
  const float *leak, *first;
  float *spikes;         // pooled; on the way back, their gradient
  float *leak_gradient;  // of each neuron of each clip
  int64_t clips, steps, height, width, channels, pool;
};

// Both have a thread for each neuron of each clip, which takes it through all the steps.
NP_INLINE bool find_neuron(const lif_clips &c, int64_t *own, int64_t *pooled) {
  const int64_t size = c.height * c.width * c.channels, clip = thread_number() / size,
                at = thread_number() % size;
  const int64_t y = at / c.channels / c.width / c.pool, x = at / c.channels % c.width / c.pool;
  *own = clip * c.steps * size + at;
  *pooled = clip * c.steps * size / (c.pool * c.pool) + (y * (c.width / c.pool) + x) * c.channels +
            at % c.channels;
  return clip < c.clips;
}

KERNEL lif_forward(const lif_clips c) {
  int64_t own, pooled;
  if (!find_neuron(c, &own, &pooled)) return;
  const int64_t size = c.height * c.width * c.channels;
  const float leak = c.leak[own % c.channels];
  float membrane = c.first[thread_number()];
  for (int step = 0; step < c.steps; step++, own += size, pooled += size / (c.pool * c.pool)) {
    c.currents[own] = membrane = lif_charge(membrane, leak, c.currents[own]);
    if (membrane >= 1) atomicAdd(c.spikes + pooled, 1.0f);
  }
}

KERNEL lif_backward(const lif_clips c) {
  int64_t own, pooled;
  if (!find_neuron(c, &own, &pooled)) return;
  const int64_t size = c.height * c.width * c.channels;
  const float leak = c.leak[own % c.channels];
  float later = 0, by_leak = 0;
  for (int64_t step = c.steps - 1; step >= 0; step--) {
    float *now = c.currents + own + step * size;
    const float before = step ? now[-size] : c.first[thread_number()];
    *now = lif_gradient(*now, c.spikes[pooled + step * size / (c.pool * c.pool)], later);
    by_leak += *now * (before < 1 ? before : 0);
    later = leak * *now;
  }
  c.leak_gradient[thread_number()] = by_leak;
}
