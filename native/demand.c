// Follows the wanted pixels back through a plan, so that a run computes nothing else.
#include "demand.h"

#include <string.h>

static int64_t words_of(const np_layer *layer) { return (layer->width + 63) / 64; }

// Bit x to bit 2x, and back.
static const uint64_t RUNS[] = {0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F,
                                0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF};

static uint64_t spread(uint64_t bits) {
  bits &= RUNS[5];
  for (int i = 4; i >= 0; i--) bits = (bits | bits << (1 << i)) & RUNS[i];
  return bits;
}

static uint64_t halved(uint64_t bits) {
  bits = (bits | bits >> 1) & RUNS[0];
  for (int i = 0; i < 5; i++) bits = (bits | bits >> (1 << i)) & RUNS[i + 1];
  return bits;
}

// The columns of its input that a layer reads for those of `mask`.
static void columns_read(const np_layer *layer, const uint64_t *mask, uint64_t *read,
                         int64_t count) {
  const int64_t words = words_of(layer);
  for (int64_t i = 0; i < count; i++) {
    if (layer->op == NP_CONVOLUTION) {
      read[i] = UINT64_MAX;  // Its kernels take whole rows.
    } else if (layer->op == NP_UPSAMPLE) {
      read[i] = halved(mask[2 * i]) | (2 * i + 1 < words ? halved(mask[2 * i + 1]) << 32 : 0);
    } else {
      read[i] = layer->stride == 2 ? spread(mask[i / 2] >> i % 2 * 32) : mask[i];
    }
  }
  uint64_t before = 0;
  for (int64_t i = 0; layer->op == NP_DEPTHWISE && i < count; i++) {
    const uint64_t own = read[i], after = i + 1 < count ? read[i + 1] : 0;
    read[i] = own | own << 1 | own >> 1 | before >> 63 | after << 63;
    before = own;
  }
}

static void ask_inputs(const np_network *n, const np_step *step) {
  const np_layer *layer = n->layers + step->layer;
  int64_t known = 0;
  uint64_t read[n->plan->words];
  for (int k = 0; k < NP_STEP_INPUTS; k++) {
    if (step->from[k] < 0) continue;
    const np_step *source = n->steps + step->from[k];
    const int64_t count = words_of(n->layers + source->layer);
    if (count != known) columns_read(layer, mask_of(n, step), read, known = count);
    uint64_t *mask = mask_of(n, source);
    for (int64_t i = 0; i < count; i++) mask[i] |= read[i];
  }
}

// Equal rows of the input, as in the sky, give equal rows of each layer.
static int repeats(const np_network *n, const np_step *step) {
  const np_layer *layer = n->layers + step->layer;
  if (step->above < 0 || layer->op == NP_CONVOLUTION || layer->op == NP_EXPORT) return 0;
  const np_step *above = n->steps + step->above;
  if (layer->op == NP_IMPORT) {
    return !memcmp(n->arena + step->in[0], n->arena + above->in[0], step->in[0] - above->in[0]);
  }
  const np_demand *demands = demands_of(n);
  for (int k = 0; k < NP_STEP_INPUTS; k++) {
    const int64_t own = step->from[k], other = above->from[k];
    if (own < 0 || other < 0 ? own != other : demands[own].same_as != demands[other].same_as) {
      return 0;
    }
  }
  return 1;
}

static int is_empty(const uint64_t *mask, int64_t words) {
  uint64_t any = 0;
  for (int64_t i = 0; i < words; i++) any |= mask[i];
  return !any;
}

void np_find_demand(const np_network *n, const uint64_t *wanted) {
  const np_plan *plan = n->plan;
  const int64_t count = plan->bounds[plan->stages];
  np_demand *demands = demands_of(n);
  memset(n->arena + plan->masks, 0, plan->mask_words * sizeof *wanted);
  for (int64_t i = 0; i < count; i++) {
    const np_step *step = n->steps + i;
    demands[i] = (np_demand){repeats(n, step) ? demands[step->above].same_as : (int32_t)i, 0, 0};
  }
  for (int64_t i = count - 1; i >= 0; i--) {
    const np_step *step = n->steps + i;
    const np_layer *layer = n->layers + step->layer;
    const int64_t words = words_of(layer);
    uint64_t *mask = mask_of(n, step);
    if (layer->op == NP_EXPORT) memcpy(mask, wanted + step->row * plan->words, 8 * words);
    mask[words - 1] &= UINT64_MAX >> (-layer->width & 63);
    if (is_empty(mask, words)) continue;
    uint64_t *above = demands[i].same_as == i ? NULL : mask_of(n, n->steps + step->above);
    demands[i].is_copy = above && layer->is_result && !is_empty(above, words);
    if (demands[i].is_copy) {
      for (int64_t w = 0; w < words; w++) above[w] |= mask[w];
    } else {
      demands[i].columns = 1;
      for (int64_t w = 0; layer->is_result && plan->bands > 1 && w < words; w++) {
        demands[i].columns += __builtin_popcountll(mask[w]);
      }
      ask_inputs(n, step);
    }
  }
}

// The bands share the result's columns evenly, by rows. Each computes all that its rows read.
const uint8_t *np_band_steps(const np_network *n, int64_t stage, int band) {
  const np_plan *plan = n->plan;
  const np_demand *demands = demands_of(n);
  const int64_t first = plan->bounds[stage], end = plan->bounds[stage + 1];
  uint8_t *runs = n->arena + plan->flags + band * plan->bounds[plan->stages];
  int64_t total = 0, done = 0, owner = 0;
  for (int64_t i = first; i < end; i++) {
    total += n->layers[n->steps[i].layer].is_result ? demands[i].columns : 0;
  }
  for (int64_t i = first; i < end; i++) {
    const np_layer *layer = n->layers + n->steps[i].layer;
    const int64_t columns = demands[i].columns;
    if (layer->is_result && columns) {  // A copy stays with the row above it.
      owner = (done + columns / 2) * plan->bands / total;
      done += columns;
    }
    const int is_own = layer->is_result || layer->op == NP_EXPORT;
    runs[i] = is_own && owner == band && (columns || demands[i].is_copy);
  }
  for (int64_t i = end - 1; i >= first; i--) {
    if (!runs[i] || demands[i].is_copy) continue;
    for (int k = 0; k < NP_STEP_INPUTS; k++) {
      if (n->steps[i].from[k] >= first) runs[n->steps[i].from[k]] = 1;
    }
  }
  return runs;
}
