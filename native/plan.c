// Runs a plan: hands rows to the kernels, and does the steps that only move bytes.
#include <string.h>

#include "isa.h"
#include "pool.h"

typedef uint8_t block __attribute__((vector_size(NP_BLOCK), aligned(1), may_alias));

typedef struct {
  const np_isa *isa;
  uint8_t *arena;
  const np_layer *layers;
  const np_step *steps;
  const int64_t *bounds;
} stage;

// A last, partial block takes in bytes of the next pixel; their weights are zero.
static void import_row(const np_row row, int64_t channels, uint8_t flip) {
  for (int64_t b = 0; b < row.out_blocks; b++) {
    block *out = (block *)(row.out + b * row.out_pitch);
    const uint8_t *in = row.in[0] + b * NP_BLOCK;
    NP_UNROLL
    for (int64_t x = 0; x < row.width; x++) out[x] = *(const block *)(in + x * channels) ^ flip;
  }
}

static void export_row(const np_row row, int64_t channels, uint8_t flip) {
  // A partial block spills into the next pixels, so it goes first; the last ones have no room.
  const int64_t whole = channels / NP_BLOCK, rest = channels % NP_BLOCK;
  const int64_t roomy = row.width - (NP_BLOCK - rest + channels - 1) / channels;
  for (int64_t b = row.in_blocks - 1; b >= 0; b--) {
    const block *in = (const block *)(row.in[0] + b * row.in_pitch);
    uint8_t *out = row.out + b * NP_BLOCK;
    const int64_t count = b < whole ? row.width : roomy;
    int64_t x = 0;
    NP_UNROLL
    for (; x < count; x++) *(block *)(out + x * channels) = in[x] ^ flip;
    for (; x < row.width; x++) {
      const block last = in[x] ^ flip;
      memcpy(out + x * channels, &last, rest);
    }
  }
}

static void upsample_row(const np_row row) {
  for (int64_t b = 0; b < row.out_blocks; b++) {
    const block *in = (const block *)(row.in[0] + b * row.in_pitch);
    block *out = (block *)(row.out + b * row.out_pitch);
    for (int64_t x = 0; 2 * x < row.width; x++) out[2 * x] = out[2 * x + 1] = in[x];
  }
}

static void pad_row(const np_row *row, uint8_t padding) {
  for (int64_t b = 0; b < row->out_blocks; b++) {
    uint8_t *out = row->out + b * row->out_pitch;
    memset(out - NP_BLOCK, padding, NP_BLOCK);
    memset(out + row->width * NP_BLOCK, padding, NP_BLOCK);
  }
}

static void run_step(const np_isa *isa, uint8_t *arena, const np_layer *layer,
                     const np_step *step) {
  np_row row = {
      .width = layer->width,
      .in_blocks = layer->in_blocks,
      .out_blocks = layer->out_blocks,
      .in_pitch = layer->in_pitch,
      .out_pitch = layer->out_pitch,
      .stride = layer->stride,
      .short_sums = layer->short_sums,
      .weights = (const int8_t *)(arena + layer->weights),
      .bias = arena + layer->bias,
      .shift = (const int32_t *)(arena + layer->shift),
      .multiplier = (const int16_t *)(arena + layer->multiplier),
      .gain = (const int16_t *)(arena + layer->gain),
      .out = arena + step->out,
  };
  for (int i = 0; i < 3; i++) row.in[i] = step->in[i] < 0 ? NULL : arena + step->in[i];
  switch (layer->op) {
    case NP_EXPORT:
      export_row(row, layer->channels, isa->flip);
      return;
    case NP_IMPORT:
      import_row(row, layer->channels, isa->flip);
      break;
    case NP_POINTWISE:
      isa->pointwise(&row);
      break;
    case NP_DEPTHWISE:
      isa->depthwise(&row);
      break;
    case NP_UPSAMPLE:
      upsample_row(row);
      break;
  }
  pad_row(&row, (uint8_t)layer->padding);
}

static void run_band(void *context, int band) {
  const stage *s = context;
  for (int64_t i = s->bounds[band]; i < s->bounds[band + 1]; i++) {
    const np_step *step = &s->steps[i];
    const np_layer *layer = &s->layers[step->layer];
    if (step->row >= layer->first_row && step->row < layer->end_row) {
      run_step(s->isa, s->arena, layer, step);
    }
  }
}

void np_run(const np_isa *isa, np_pool *pool, uint8_t *arena, const np_layer *layers,
            const np_step *steps, const int64_t *bounds, int32_t stages, int32_t bands) {
  for (int i = 0; i < stages; i++) {
    stage s = {isa, arena, layers, steps, bounds + i * bands};
    np_parallel(pool, run_band, &s, bands);
  }
}
