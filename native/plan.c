// Runs a plan: hands rows to the kernels, and does the steps that only move bytes.
#include <string.h>

#include "demand.h"
#include "isa.h"
#include "pool.h"

typedef uint8_t block __attribute__((vector_size(NP_BLOCK), aligned(1), may_alias));

typedef struct {
  const np_isa *isa;
  np_network network;
  int64_t index;
} stage;

// A span starts where vectors are aligned, and runs on over gaps that cost less than a new call.
enum { SPAN_ALIGNMENT = 4, LEAST_GAP = 4 };

// A last, partial block takes in bytes of the next pixel; their weights are zero.
static void import_row(const np_row row, uint8_t flip) {
  const int64_t channels = row.channels;
  for (int64_t b = 0; b < row.out_blocks; b++) {
    block *out = (block *)(row.out + b * row.out_pitch);
    const uint8_t *in = row.in[0] + b * NP_BLOCK;
    NP_UNROLL
    for (int64_t x = 0; x < row.width; x++) out[x] = *(const block *)(in + x * channels) ^ flip;
  }
}

static void export_row(const np_row row, uint8_t flip) {
  const int64_t channels = row.channels;
  const int64_t blocks = row.in_blocks, rest = channels - (blocks - 1) * NP_BLOCK;
  // A partial block spills into the next pixels, which then overwrite it. The last have no room.
  const int64_t roomy = row.width - (NP_BLOCK - rest + channels - 1) / channels;
  const uint8_t *in = row.in[0];
  uint8_t *out = row.out;
  for (int64_t x = 0; x < row.width; x++, in += NP_BLOCK, out += channels) {
    int64_t b = 0;
    if (blocks == 4 && x < roomy) {  // The depth network's.
      NP_UNROLL
      for (; b < 4; b++) ((block *)out)[b] = *(const block *)(in + b * row.in_pitch) ^ flip;
    }
    for (; b < blocks; b++) {
      const block codes = *(const block *)(in + b * row.in_pitch) ^ flip;
      if (b + 1 < blocks || x < roomy) {
        ((block *)out)[b] = codes;
      } else {
        memcpy(out + b * NP_BLOCK, &codes, rest);
      }
    }
  }
}

// Moves a row of words between a graph's [pixel][channel] and the kernels' blocks.
static void move_words(const np_row row, int is_import) {
  const int64_t channels = row.channels;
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

static void run_span(const np_isa *isa, const np_layer *layer, np_row row, int64_t first,
                     int64_t end) {
  const int64_t pixel = NP_BLOCK * layer->out_bytes, plain = layer->channels * layer->out_bytes;
  const int64_t in_first = layer->op == NP_UPSAMPLE ? first / 2
                           : layer->stride == 2     ? 2 * first
                                                    : first;
  for (int i = 0; i < 3; i++) {
    if (row.in[i]) row.in[i] += in_first * (layer->op == NP_IMPORT ? plain : pixel);
  }
  row.out += first * (layer->op == NP_EXPORT ? plain : pixel);
  row.width = end - first;
  const int is_words = layer->out_bytes == 2;
  switch (layer->op) {
    case NP_EXPORT:
      is_words ? move_words(row, 0) : export_row(row, isa->flip);
      break;
    case NP_IMPORT:
      is_words ? move_words(row, 1) : import_row(row, isa->flip);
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
  }
}

// The first column from `x` on whose bit differs from those of `other`, or the width.
static int64_t next_column(const uint64_t *mask, int64_t x, int64_t width, uint64_t other) {
  for (; x < width; x = (x | 63) + 1) {
    const uint64_t bits = (mask[x / 64] ^ other) >> x % 64;
    if (bits) return x + __builtin_ctzll(bits);
  }
  return width;
}

static void run_step(const np_isa *isa, uint8_t *arena, const np_layer *layer, const np_step *step,
                     const uint64_t *mask) {
  np_row row = {
      .width = layer->width,
      .channels = layer->channels,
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
  if (layer->op == NP_CONVOLUTION) {
    isa->convolution(arena, layer, step);
  } else {
    for (int64_t next = next_column(mask, 0, row.width, 0); next < row.width;) {
      const int64_t first = next & -SPAN_ALIGNMENT;
      int64_t end;
      do {
        end = next_column(mask, next, row.width, UINT64_MAX);
        next = next_column(mask, end, row.width, 0);
      } while (next < row.width && (next & -SPAN_ALIGNMENT) < end + LEAST_GAP);
      run_span(isa, layer, row, first, end);
    }
  }
  if (layer->op == NP_EXPORT) return;
  layer->out_bytes == 2 ? pad_row(&row, 0, 2 * NP_BLOCK)
                        : pad_row(&row, (uint8_t)layer->padding, NP_BLOCK);
}

static void copy_row(uint8_t *arena, const np_layer *layer, int64_t to, int64_t from) {
  const int64_t pixel = NP_BLOCK * layer->out_bytes;
  for (int64_t b = 0; to != from && b < layer->out_blocks; b++) {
    uint8_t *start = arena + b * layer->out_pitch - pixel;
    memcpy(start + to, start + from, (layer->width + 2) * pixel);
  }
}

static void run_band(void *context, int band) {
  const stage *s = context;
  const np_network *n = &s->network;
  const np_plan *plan = n->plan;
  const int64_t own = band * plan->ring_bytes;
  const uint8_t *runs = np_band_steps(n, s->index, band);
  for (int64_t i = plan->bounds[s->index]; i < plan->bounds[s->index + 1]; i++) {
    if (!runs[i]) continue;
    np_step step = n->steps[i];
    const np_layer *layer = n->layers + step.layer;
    if (demands_of(n)[i].is_copy) {
      copy_row(n->arena, layer, step.out, n->steps[step.above].out);
      continue;
    }
    step.out += step.out >= plan->rings ? own : 0;
    for (int k = 0; k < NP_STEP_INPUTS; k++) step.in[k] += step.in[k] >= plan->rings ? own : 0;
    run_step(s->isa, n->arena, layer, &step, mask_of(n, &step));
  }
}

void np_run(const np_isa *isa, np_pool *pool, uint8_t *arena, const np_layer *layers,
            const np_step *steps, const np_plan *plan, const uint64_t *wanted) {
  stage s = {isa, {arena, layers, steps, plan}, 0};
  np_find_demand(&s.network, wanted);
  for (; s.index < plan->stages; s.index++) np_parallel(pool, run_band, &s, (int)plan->bands);
}
