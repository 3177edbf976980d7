// The general convolution, in 8 or 16 bits. The build compiles it once for each instruction set.
#include "lanes.h"

enum { FRACTION = 12, TILE_VECTORS = TILE * VECTORS };

#define EACH_VECTOR(statement)                  \
  NP_UNROLL                                     \
  for (int i = 0; i < TILE_VECTORS; i++) {      \
    const int p = i / VECTORS, v = i % VECTORS; \
    statement;                                  \
  }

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

// What turns one block's sums into codes.
typedef struct {
  const int32_t *shift, *multiplier, *gain;
  const uint8_t *residual;
  uint8_t *out;
  int64_t step;
  int32_t leak, half, residual_zero, residual_bytes, out_bytes;
} ending;

NP_INLINE ending ending_of(const pixel_run *run, int64_t block) {
  const np_layer *l = run->layer;
  const int64_t pixel = run->first * NP_BLOCK;
  const uint8_t *arrays = run->arena + block * GROUP_BYTES;
  const int bits = l->out_bytes == 1 ? FRACTION + 8 : FRACTION;
  return (ending){
      (const int32_t *)(arrays + l->shift),
      (const int32_t *)(arrays + l->multiplier),
      (const int32_t *)(arrays + l->gain),
      run->residual ? run->residual + block * l->residual_pitch + pixel * l->residual_bytes : NULL,
      run->out + block * l->out_pitch + pixel * l->out_bytes,
      run->step * NP_BLOCK,
      (int32_t)l->leak,
      (1 << (bits - 1)) + (int32_t)l->out_zero * (1 << bits),
      (int32_t)l->residual_zero,
      (int32_t)l->residual_bytes,
      (int32_t)l->out_bytes,
  };
}

NP_INLINE void add_residual(const ending *e, lanes sums[TILE][VECTORS], int64_t x,
                            const int bytes) {
  NP_UNROLL
  for (int p = 0; p < TILE; p++) {
    lanes residual[VECTORS];
    load_pixel(residual, e->residual + (x + p) * e->step * bytes, bytes);
    NP_UNROLL
    for (int v = 0; v < VECTORS; v++) {
      sums[p][v] += load_lanes(e->gain, v) * (residual[v] - (bytes == 1 ? e->residual_zero : 0));
    }
  }
}

NP_INLINE void store_tile(const ending *e, lanes sums[TILE][VECTORS], int64_t x, const int bytes) {
  EACH_VECTOR(sums[p][v] = (sums[p][v] + e->half) >> (bytes == 1 ? FRACTION + 8 : FRACTION))
  NP_UNROLL
  for (int p = 0; p < TILE; p++) store_pixel(e->out + (x + p) * e->step * bytes, sums[p], bytes);
}

// Scales a tile of sums, adds the residual, applies the leak, and stores it.
NP_INLINE void finish(const ending *e, lanes sums[TILE][VECTORS], int64_t x) {
  const lanes zero = {0};
  EACH_VECTOR({
    const lanes word = lesser(sums[p][v] >> load_lanes(e->shift, v), zero + INT16_MAX);
    sums[p][v] = times(greater(word, zero + INT16_MIN), load_lanes(e->multiplier, v));
  })
  if (e->residual)
    e->residual_bytes == 1 ? add_residual(e, sums, x, 1) : add_residual(e, sums, x, 2);
  if (e->leak < 1 << FRACTION) {
    EACH_VECTOR(sums[p][v] = greater(sums[p][v], (sums[p][v] >> FRACTION) * e->leak))
  }
  e->out_bytes == 1 ? store_tile(e, sums, x, 1) : store_tile(e, sums, x, 2);
}

// A row of three taps is two pairs of pixels, and each pair serves two outputs. A stride of 0
// stands for a transposed layer, where it is one pair.
NP_INLINE void depthwise(const pixel_run *run, const int bytes, const int stride) {
  const np_layer *layer = run->layer;
  const int pixel = NP_BLOCK * bytes, row_taps = stride ? 3 : 1 + (int)run->first;
  for (int64_t block = 0; block < layer->out_blocks; block++) {
    const ending end = ending_of(run, block);
    const uint8_t *weights = run->arena + layer->weights + block * 6 * GROUP_BYTES;
    const int64_t place = block * layer->in_pitch, count = run->count;
    for (int64_t x = 0; x < count; x += TILE) {
      lanes sums[TILE][VECTORS];
      start_tile(sums, run->bias + block * NP_BLOCK);
      for (int tap = 0; tap < run->taps; tap += row_taps) {
        const uint8_t *w = weights + run->weight[tap] / 3 * 2 * GROUP_BYTES;
        const uint8_t *in = run->in[tap] + place + x * pixel * (stride ? stride : 1);
        NP_UNROLL
        for (int p = 0; p < TILE; p++) {
          if (stride) {
            add_pair(sums[p], load_pair(in + p * stride * pixel, bytes), w, 1);
            add_pair(sums[p], load_pair(in + (p * stride + 2) * pixel, bytes), w + GROUP_BYTES, 0);
          } else {
            add_pair(sums[p], load_pair(in + p * pixel, bytes), w + !run->first * GROUP_BYTES, 1);
          }
        }
      }
      finish(&end, sums, x);
    }
  }
}

// One or two blocks of outputs. Two share their inputs, so their lists have to be the same.
NP_INLINE void mix(const pixel_run *run, int64_t block, const int blocks, const int bytes,
                   const int stride) {
  const np_layer *layer = run->layer;
  const int64_t step = stride * NP_BLOCK * bytes, all_taps = layer->side * layer->side;
  const int32_t *starts = (const int32_t *)(run->arena + layer->starts) + block * all_taps;
  const int32_t *columns = (const int32_t *)(run->arena + layer->columns);
  const uint8_t *weights = run->arena + layer->weights;
  const int64_t second = (int64_t)(starts[all_taps] - starts[0]) * GROUP_BYTES, count = run->count;
  const int is_dense = !layer->is_sparse;
  const ending ends[2] = {ending_of(run, block), ending_of(run, block + blocks - 1)};
  for (int64_t x = 0; x < count; x += TILE) {
    lanes sums[2][TILE][VECTORS];
    NP_UNROLL
    for (int b = 0; b < blocks; b++) start_tile(sums[b], run->bias + (block + b) * NP_BLOCK);
    for (int tap = 0; tap < run->taps; tap++) {
      const uint8_t *in = run->in[tap] + x * step;
      const int32_t *column = columns + starts[run->weight[tap]];
      const int32_t *end = columns + starts[run->weight[tap] + 1];
      const uint8_t *w = weights + (column - columns) * GROUP_BYTES;
      // In a dense layer, four groups in a row have their inputs side by side.
      for (; is_dense && end - column >= 4; column += 4, w += 4 * GROUP_BYTES) {
        NP_UNROLL
        for (int i = 0; i < 4 * blocks; i++) {
          const int group = i / blocks, b = i % blocks;
          add_group(sums[b], in + *column + 4 * group, step, w + group * GROUP_BYTES + b * second,
                    bytes);
        }
      }
      for (; column < end; column++, w += GROUP_BYTES) {
        NP_UNROLL
        for (int b = 0; b < blocks; b++)
          add_group(sums[b], in + *column, step, w + b * second, bytes);
      }
    }
    NP_UNROLL
    for (int b = 0; b < blocks; b++) finish(&ends[b], sums[b], x);
  }
}

NP_INLINE void convolve(const pixel_run *run, const int bytes, const int stride) {
  const np_layer *layer = run->layer;
  if (layer->depthwise) {
    stride == 1 && layer->transposed ? depthwise(run, bytes, 0) : depthwise(run, bytes, stride);
    return;
  }
  int64_t block = 0;
  for (; DENSE_BLOCKS == 2 && !layer->is_sparse && block + 2 <= layer->out_blocks; block += 2) {
    mix(run, block, 2, bytes, stride);
  }
  for (; block < layer->out_blocks; block++) mix(run, block, 1, bytes, stride);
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
