// The general convolution, in 8 or 16 bits. The build compiles it once for each instruction set.
#include "lanes.h"

enum { FRACTION = 12, GROUP_BYTES = 4 * NP_BLOCK };

// The output pixels of one row that use the same weights: all, or every second if transposed.
typedef struct {
  const np_layer *layer;
  const uint8_t *arena, *residual;
  uint8_t *out;
  const int32_t *bias;
  int64_t first, step, count;  // pixels
  int taps, weight[9];         // of each tap, its place among the layer's
  const uint8_t *in[9];        // and what it reads for the first pixel
} pixel_run;

NP_INLINE lanes of_channels(const pixel_run *run, int64_t array, int64_t channel) {
  return load_lanes((const int32_t *)(run->arena + array) + channel);
}

NP_INLINE int64_t place_of(int64_t channel, int64_t pitch, int64_t bytes) {
  return channel / NP_BLOCK * pitch + channel % NP_BLOCK * bytes;
}

// Scales a tile of sums, adds the residual, applies the leak, and stores it.
static void finish(const pixel_run *run, const lanes sums[TILE], int64_t channel, int64_t x) {
  const np_layer *layer = run->layer;
  const lanes shift = of_channels(run, layer->shift, channel), zero = {0};
  const lanes multiplier = of_channels(run, layer->multiplier, channel);
  const int64_t pixel = (run->first + x * run->step) * NP_BLOCK, step = run->step * NP_BLOCK;
  lanes values[TILE];
  NP_UNROLL
  for (int p = 0; p < TILE; p++) {
    const lanes word = greater(lesser(sums[p] >> shift, zero + INT16_MAX), zero + INT16_MIN);
    values[p] = add_products(zero, word, multiplier);
  }
  if (run->residual) {
    const int64_t bytes = layer->residual_bytes;
    const uint8_t *in =
        run->residual + place_of(channel, layer->residual_pitch, bytes) + pixel * bytes;
    const lanes gain = of_channels(run, layer->gain, channel);
    const int32_t residual_zero = (int32_t)layer->residual_zero;
    NP_UNROLL
    for (int p = 0; p < TILE; p++) {
      const uint8_t *at = in + p * step * bytes;
      values[p] += gain * (bytes == 1 ? load_bytes(at) - residual_zero : load_words(at));
    }
  }
  if (layer->leak < 1 << FRACTION) {
    const int32_t leak = (int32_t)layer->leak;
    NP_UNROLL
    for (int p = 0; p < TILE; p++) values[p] = greater(values[p], (values[p] >> FRACTION) * leak);
  }
  uint8_t *out = run->out + place_of(channel, layer->out_pitch, layer->out_bytes);
  if (layer->out_bytes == 1) {
    const int32_t half = (1 << (FRACTION + 7)) + (int32_t)layer->out_zero * (1 << (FRACTION + 8));
    NP_UNROLL
    for (int p = 0; p < TILE; p++) {
      store_bytes(out + pixel + p * step, (values[p] + half) >> (FRACTION + 8));
    }
  } else {
    NP_UNROLL
    for (int p = 0; p < TILE; p++) {
      store_words(out + 2 * (pixel + p * step), (values[p] + (1 << (FRACTION - 1))) >> FRACTION);
    }
  }
}

NP_INLINE void depthwise(const pixel_run *run, const int bytes, const int stride) {
  const np_layer *layer = run->layer;
  const int64_t step = stride * NP_BLOCK * bytes;
  for (int64_t channel = 0; channel < layer->channels; channel += LANES) {
    const int64_t place = place_of(channel, layer->in_pitch, bytes);
    const uint8_t *weights = run->arena + layer->weights + place_of(channel, 9 * GROUP_BYTES, 4);
    for (int64_t x = 0; x < run->count; x += TILE) {
      lanes sums[TILE], done[TILE];
      NP_UNROLL
      for (int p = 0; p < TILE; p++) sums[p] = load_lanes(run->bias + channel);
      for (int tap = 0; tap < run->taps; tap++) {
        const lanes w = load_lanes(weights + run->weight[tap] * GROUP_BYTES);
        const uint8_t *in = run->in[tap] + place + x * step;
        NP_UNROLL
        for (int p = 0; p < TILE; p++, in += step) {
          sums[p] = add_products(sums[p], bytes == 1 ? load_bytes(in) : load_words(in), w);
        }
      }
      NP_UNROLL
      for (int p = 0; p < TILE; p++) done[p] = sums[p];  // Lets `sums` stay in registers.
      finish(run, done, channel, x);
    }
  }
}

// One or two vectors of output channels. A group is the four bytes of input that a lane takes.
NP_INLINE void dense_channels(const pixel_run *run, int64_t channel, const int vectors,
                              const int bytes, const int stride) {
  const np_layer *layer = run->layer;
  const int64_t step = stride * NP_BLOCK * bytes, in_pitch = layer->in_pitch;
  const int64_t groups = (layer->in_channels * bytes + 3) / 4, block_groups = 4 * bytes;
  const int64_t tap_bytes = groups * GROUP_BYTES, pitch = layer->side * layer->side * tap_bytes;
  const uint8_t *weights = run->arena + layer->weights + place_of(channel, pitch, 4);
  const int64_t second = (int)LANES == NP_BLOCK ? pitch : 4 * LANES;
  for (int64_t x = 0; x < run->count; x += TILE) {
    lanes sums[2][TILE], done[2][TILE];
    NP_UNROLL
    for (int i = 0; i < vectors * TILE; i++) {
      sums[i / TILE][i % TILE] = load_lanes(run->bias + channel + i / TILE * LANES);
    }
    for (int tap = 0; tap < run->taps; tap++) {
      const uint8_t *w = weights + run->weight[tap] * tap_bytes, *row = run->in[tap] + x * step;
      for (uint64_t group = 0; group < (uint64_t)groups; group++, w += GROUP_BYTES) {
        const uint8_t *in = row + group / block_groups * in_pitch + group % block_groups * 4;
        const lanes both[2] = {load_lanes(w), load_lanes(w + (vectors - 1) * second)};
        NP_UNROLL
        for (int i = 0; i < vectors * TILE; i++) {
          const int p = i / vectors, v = i % vectors;
          sums[v][p] = bytes == 1 ? add_bytes(sums[v][p], in + p * step, both[v])
                                  : add_words(sums[v][p], in + p * step, both[v]);
        }
      }
    }
    NP_UNROLL
    for (int i = 0; i < vectors * TILE; i++) done[i / TILE][i % TILE] = sums[i / TILE][i % TILE];
    for (int v = 0; v < vectors; v++) finish(run, done[v], channel + v * LANES, x);
  }
}

NP_INLINE void convolve(const pixel_run *run, const int bytes, const int stride) {
  if (run->layer->depthwise) {
    depthwise(run, bytes, stride);
    return;
  }
  const int64_t channels = run->layer->channels;
  int64_t channel = 0;
  for (; channel + LANES < channels; channel += 2 * LANES) {
    dense_channels(run, channel, 2, bytes, stride);
  }
  if (channel < channels) dense_channels(run, channel, 1, bytes, stride);
}

// A transposed convolution reads its input as if spread onto the even rows and columns.
static void find_taps(pixel_run *run, const np_step *step) {
  const np_layer *layer = run->layer;
  const int reach = (int)layer->side / 2;
  const int64_t *row = step->in;
  for (int dy = -reach; dy <= reach; dy++) {
    if ((step->row + dy) % run->step) continue;
    for (int dx = -reach; dx <= reach; dx++) {
      if ((run->first + dx) % run->step) continue;
      const int64_t column = (run->first + dx) / run->step;
      run->weight[run->taps] = (dy + reach) * (int)layer->side + dx + reach;
      run->in[run->taps++] = run->arena + *row + column * NP_BLOCK * layer->in_bytes;
    }
    row++;
  }
  run->residual = *row < 0 ? NULL : run->arena + *row;
}

void NP_PIXELS(np_convolution)(uint8_t *arena, const np_layer *layer, const np_step *step) {
  const int64_t phases = layer->transposed ? 2 : 1;
  for (int64_t first = 0; first < phases; first++) {
    const int64_t phase = step->row % phases * phases + first;
    pixel_run run = {
        .layer = layer,
        .arena = arena,
        .out = arena + step->out,
        .bias = (const int32_t *)(arena + layer->bias) + phase * layer->out_blocks * NP_BLOCK,
        .first = first,
        .step = phases,
        .count = (layer->width - first + phases - 1) / phases,
    };
    find_taps(&run, step);
    if (layer->in_bytes == 1) {
      layer->stride == 1 ? convolve(&run, 1, 1) : convolve(&run, 1, 2);
    } else {
      layer->stride == 1 ? convolve(&run, 2, 1) : convolve(&run, 2, 2);
    }
  }
}
