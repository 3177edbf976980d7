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
  const np_plan *plan;
  const int64_t *limits;
  int64_t index;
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

// Moves a row of words between a graph's [pixel][channel] and the kernels' blocks.
static void move_words(const np_row row, int64_t channels, int is_import) {
  const int16_t *in = (const int16_t *)row.in[0];
  int16_t *out = (int16_t *)row.out;
  for (int64_t c = 0; c < channels; c++) {
    const int64_t start = c / NP_BLOCK * row.out_pitch / 2 + c % NP_BLOCK;
    for (int64_t x = 0; x < row.width; x++) {
      const int64_t plain = x * channels + c, blocked = start + x * NP_BLOCK;
      out[is_import ? blocked : plain] = in[is_import ? plain : blocked];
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

NP_INLINE void pad_row(const np_row *row, uint8_t padding, const int pixel_bytes) {
  for (int64_t b = 0; b < row->out_blocks; b++) {
    uint8_t *out = row->out + b * row->out_pitch;
    memset(out - pixel_bytes, padding, pixel_bytes);
    memset(out + row->width * pixel_bytes, padding, pixel_bytes);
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
      .starts = (const int32_t *)(arena + layer->starts),
      .columns = (const int32_t *)(arena + layer->columns),
      .out = arena + step->out,
  };
  for (int i = 0; i < 3; i++) row.in[i] = step->in[i] < 0 ? NULL : arena + step->in[i];
  const int is_words = layer->out_bytes == 2;
  switch (layer->op) {
    case NP_EXPORT:
      is_words ? move_words(row, layer->channels, 0) : export_row(row, layer->channels, isa->flip);
      return;
    case NP_IMPORT:
      is_words ? move_words(row, layer->channels, 1) : import_row(row, layer->channels, isa->flip);
      break;
    case NP_POINTWISE:
      (layer->is_sparse ? isa->sparse : isa->pointwise)(&row);
      break;
    case NP_DEPTHWISE:
      isa->depthwise(&row);
      break;
    case NP_UPSAMPLE:
      upsample_row(row);
      break;
    case NP_CONVOLUTION:
      isa->convolution(arena, layer, step);
      break;
  }
  is_words ? pad_row(&row, 0, 2 * NP_BLOCK) : pad_row(&row, (uint8_t)layer->padding, NP_BLOCK);
}

static void run_band(void *context, int band) {
  const stage *s = context;
  const np_plan *plan = s->plan;
  const int64_t own = band * plan->ring_bytes;
  for (int64_t i = plan->bounds[s->index]; i < plan->bounds[s->index + 1]; i++) {
    np_step step = s->steps[i];
    const int64_t *rows = s->limits + 2 * (band * plan->layers + step.layer);
    if (step.row < rows[0] || step.row >= rows[1]) continue;
    step.out += step.out >= plan->rings ? own : 0;
    for (int k = 0; k < 4; k++) step.in[k] += step.in[k] >= plan->rings ? own : 0;
    run_step(s->isa, s->arena, &s->layers[step.layer], &step);
  }
}

void np_run(const np_isa *isa, np_pool *pool, uint8_t *arena, const np_layer *layers,
            const np_step *steps, const np_plan *plan, const int64_t *limits) {
  for (int64_t i = 0; i < plan->stages; i++) {
    stage s = {isa, arena, layers, steps, plan, limits, i};
    np_parallel(pool, run_band, &s, (int)plan->bands);
  }
}
