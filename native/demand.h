// What a run has to compute, and which band computes it.
#pragma once

#include "neuro_perception.h"

typedef struct {
  uint8_t *arena;
  const np_layer *layers;
  const np_step *steps;
  const np_plan *plan;
} np_network;

// What `np_find_demand` leaves for each step.
typedef struct {
  int32_t same_as;  // the first of the steps above it that give the same row, or itself
  int32_t columns;  // 0 if it computes none; of a result that bands share, a measure of how many
  int32_t is_copy;  // of the row above, which is asked for its columns too
} np_demand;

static inline np_demand *demands_of(const np_network *n) {
  return (np_demand *)(n->arena + n->plan->demands);
}

// A bit for each column of the step's row that an output depends on.
static inline uint64_t *mask_of(const np_network *n, const np_step *step) {
  return (uint64_t *)(n->arena + n->plan->masks) + step->mask;
}

void np_find_demand(const np_network *network, const uint64_t *wanted);
// A flag for each step, set for those of the stage that the band runs. Valid until its next call.
const uint8_t *np_band_steps(const np_network *network, int64_t stage, int band);
