// The state that the motion neurons share, and their synapses.
#pragma once

#include <string.h>

#include "isa.h"
#include "motion.h"

enum {
  WINDOW_US = 10000,
  HISTORY = 11,
  MAX_SPIKES = 16384,  // in a step
  CELL = 8,
  VOTE_CELL = 4,
  REGION_REACH = 2,
  SHIFTS = 16,  // A population has a neuron for each shift of -8 to 7 pixels, along both axes.
  NEURONS = SHIFTS * SHIFTS,
  STILL = SHIFTS / 2,
  MARGIN = 16,
  SPAN = 3,  // steps in each of the moments at which what looms is measured
  MOMENTS = 3,
  APART = (HISTORY - SPAN) / (MOMENTS - 1),
  MAX_STEPS = 70,  // to contact
  HIT = 4,  // what an exact coincidence is worth; a neighbour's is 2, or 1 across a corner
};

typedef uint8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));

// One step's events, each pixel and polarity once. They move on with the background.
typedef struct {
  int count, novel;  // The first `novel` are those that the background did not explain.
  float x[MAX_SPIKES], y[MAX_SPIKES];
  uint8_t on[MAX_SPIKES];
} np_frame_spikes;

typedef struct {
  int16_t membranes[NEURONS];
  int64_t step;  // when they were last brought up to date
} np_population;

// Fading counts of spikes in cells of VOTE_CELL pixels, with a margin of REGION_REACH cells.
typedef struct {
  int pitch, cells;
  int64_t step;  // when they were last brought up to date
  float *now, *quick, *recent, *long_term, *floor;
  int32_t *marks, *queue;
} np_activity;

struct np_motion {
  int width, height, shrink, pitch, plane, across, down, votes_across, votes_down;
  int64_t step;
  np_frame_spikes frames[HISTORY], scratch;
  uint8_t *maps[2];   // Each has a plane for either polarity, with a margin.
  uint8_t *currents;  // of each cell's population
  uint16_t *cell_spikes;
  uint64_t *votes;  // for the centres of rings
  int32_t *marks, *queue;
  np_population *populations;  // each over 2x2 cells
  np_activity activity;
};

// `maps[0]` has a bit for each moment. The drive is 0 if there is none.
np_loom np_find_pole(const np_motion *m);

NP_INLINE np_frame_spikes *frame_of(np_motion *m, int age) {
  return m->frames + (m->step + HISTORY - age) % HISTORY;
}

NP_INLINE int is_inside(const np_motion *m, float x, float y) {
  return x >= 0 && y >= 0 && x <= m->width - 1 && y <= m->height - 1;
}

// For a point inside.
NP_INLINE int index_of(const np_motion *m, float x, float y, int on) {
  return on * m->plane + ((int)(y + 0.5f) + MARGIN) * m->pitch + (int)(x + 0.5f) + MARGIN;
}

NP_INLINE int cell_of(const np_motion *m, float x, float y) {
  return (int)y / CELL * m->across + (int)x / CELL;
}

NP_INLINE void stamp(const np_motion *m, uint8_t *map, float x, float y, int on) {
  if (!is_inside(m, x, y)) return;
  uint8_t *at = map + index_of(m, x, y, on);
  if (*at == HIT) return;
  for (int i = 0; i < 9; i++) {
    uint8_t *pixel = at + (i / 3 - 1) * m->pitch + i % 3 - 1;
    const uint8_t worth = i == 4 ? HIT : i % 2 + 1;
    *pixel = *pixel > worth ? *pixel : worth;
  }
}

// A spike excites each neuron by the earlier spikes at that neuron's shift. 63 spikes fit a byte.
NP_INLINE void excite(const np_motion *m, uint8_t *currents, const uint8_t *at) {
  for (int row = 0; row < SHIFTS; row++) {
    *(bytes *)(currents + row * SHIFTS) += *(const bytes *)(at + (row - STILL) * m->pitch - STILL);
  }
}

// Sums of any number of spikes.
typedef struct {
  uint8_t recent[NEURONS];
  uint16_t sums[NEURONS];
  int spikes;
} np_tally;

NP_INLINE void settle(np_tally *t) {
  for (int i = 0; i < NEURONS; i++) t->sums[i] += t->recent[i], t->recent[i] = 0;
}

NP_INLINE void tally(const np_motion *m, np_tally *t, const uint8_t *at) {
  excite(m, t->recent, at);
  if (++t->spikes % 63 == 0) settle(t);
}

NP_INLINE int winner(np_tally *t) {
  settle(t);
  int best = STILL * SHIFTS + STILL;
  for (int i = 0; i < NEURONS; i++) best = t->sums[i] > t->sums[best] ? i : best;
  return best;
}
