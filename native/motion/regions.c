// Before a camera at rest, whatever spikes is a thing. Finds each one's whole outline, however slow.
#include "field.h"

enum { MIN_CELLS = 3, BUSY_TILES = 22, MAX_CELLS_A_SIDE = 1024 / VOTE_CELL + 1 + 2 * REGION_REACH };
// What is left of each count after a step.
static const float KEEP_QUICK = 0.5f, KEEP_RECENT = 0.9f, KEEP_LONG = 0.96f;
// The floor is what a cell has at the least: noise, a hot pixel or a lamp. It falls fast.
static const float FLOOR_RISE = 0.004f, FLOOR_FALL = 0.08f, FLOORS = 2;
static const float ACTIVE = 1.6f, MIN_SPIKES = 14, TRIMMED = 0.015f;

NP_INLINE float flushed(float v) { return v < 1e-3f ? 0 : v; }  // Denormal numbers are slow.

static void count_spikes(np_motion *m) {
  np_activity *a = &m->activity;
  const np_frame_spikes *f = frame_of(m, 0);
  const int has_gap = m->step != a->step + 1;
  memset(a->now, 0, (has_gap ? 4 : 1) * a->cells * sizeof *a->now);
  a->step = m->step;
  float *restrict now = a->now, *restrict quick = a->quick, *restrict recent = a->recent;
  float *restrict long_term = a->long_term, *restrict floor = a->floor;
  int32_t *restrict marks = a->marks;
  for (int i = 0; i < f->count; i++) {
    const int x = (int)f->x[i] / VOTE_CELL, y = (int)f->y[i] / VOTE_CELL;
    now[(y + REGION_REACH) * a->pitch + x + REGION_REACH]++;
  }
  const int cells = a->cells;
  for (int i = 0; i < cells; i++) {
    quick[i] = flushed(KEEP_QUICK * quick[i] + now[i]);
    const float held = KEEP_RECENT * recent[i] + now[i];
    // A busy cell that falls silent has been left behind, and would make a trail.
    recent[i] = (held > 4) & (quick[i] < 0.05f * held) ? 0 : flushed(held);
    long_term[i] = flushed(KEEP_LONG * long_term[i] + now[i]);
    floor[i] += (recent[i] > floor[i] ? FLOOR_RISE : FLOOR_FALL) * (recent[i] - floor[i]);
    floor[i] = flushed(floor[i]);
    marks[i] = recent[i] > ACTIVE + FLOORS * floor[i];
  }
}

static int is_busy(const np_motion *m) {
  const np_activity *a = &m->activity;
  int tiles = 0;
  for (int tile = 0; tile < NP_TILES_ACROSS * NP_TILES_DOWN; tile++) {
    const int tx = tile % NP_TILES_ACROSS, ty = tile / NP_TILES_ACROSS;
    const int left = tx * m->votes_across / NP_TILES_ACROSS;
    const int right = (tx + 1) * m->votes_across / NP_TILES_ACROSS;
    int active = 0;
    for (int y = ty * m->votes_down / NP_TILES_DOWN;
         y < (ty + 1) * m->votes_down / NP_TILES_DOWN && active < MIN_CELLS; y++) {
      const int32_t *row = a->marks + (y + REGION_REACH) * a->pitch + REGION_REACH;
      for (int x = left; x < right; x++) active += row[x];
    }
    tiles += active >= MIN_CELLS;
  }
  return tiles >= BUSY_TILES;
}

// Queues the active cells that hang together with `seed`, and clears their marks.
static int flood(np_activity *a, int seed) {
  int size = 0;
  a->marks[seed] = 0, a->queue[size++] = seed;
  for (int i = 0; i < size; i++) {
    for (int dy = -REGION_REACH; dy <= REGION_REACH; dy++) {
      for (int dx = -REGION_REACH; dx <= REGION_REACH; dx++) {
        const int next = a->queue[i] + dy * a->pitch + dx;
        if (a->marks[next]) a->marks[next] = 0, a->queue[size++] = next;
      }
    }
  }
  return size;
}

// The pixels between which all but a few of the spikes lie, and their mean.
static void extent(const float *line, float total, double *low, double *high, double *mean) {
  float sum = 0, moment = 0;
  for (int i = 0; i < MAX_CELLS_A_SIDE; i++) {
    if (!line[i]) continue;
    const float start = (i - REGION_REACH) * VOTE_CELL;
    if (sum <= TRIMMED * total) *low = start + 0.5f;
    if (sum < (1 - TRIMMED) * total) *high = start + VOTE_CELL - 1.5f;
    sum += line[i], moment += line[i] * (start + 0.5f * (VOTE_CELL - 1));
  }
  *mean = moment / total;
}

// Pearson's statistic, for a cell, between the recent pattern and the longer one.
static float change_of(const np_activity *a, int size, float recent, float long_term) {
  float sum = 0;
  for (int i = 0; i < size; i++) {
    const float expected = a->long_term[a->queue[i]] * recent / long_term;
    const float off = a->recent[a->queue[i]] - expected;
    sum += off * off / (expected + 1);
  }
  return 8 * sum / size;  // The two fading counts share most of their spikes.
}

static int describe(const np_activity *a, int size, np_region *region) {
  float quick = 0, recent = 0, long_term = 0;
  for (int i = 0; i < size; i++) {
    const int cell = a->queue[i];
    quick += a->quick[cell], recent += a->recent[cell], long_term += a->long_term[cell];
  }
  if (size < MIN_CELLS || recent < MIN_SPIKES || quick < 0.06f * recent) return 0;
  // With spikes enough, the last few steps give the outline, which then does not lag.
  const float *counts = quick > 60 ? a->quick : a->recent, total = quick > 60 ? quick : recent;
  float columns[MAX_CELLS_A_SIDE] = {0}, rows[MAX_CELLS_A_SIDE] = {0};
  for (int i = 0; i < size; i++) {
    const int cell = a->queue[i];
    columns[cell % a->pitch] += counts[cell], rows[cell / a->pitch] += counts[cell];
  }
  extent(columns, total, &region->left, &region->right, &region->x);
  extent(rows, total, &region->top, &region->bottom, &region->y);
  region->spikes = recent;
  region->change = change_of(a, size, recent, long_term);
  return 1;
}

int64_t np_motion_regions(np_motion *m, np_region *regions) {
  count_spikes(m);
  if (is_busy(m)) return -1;
  np_activity *a = &m->activity;
  int found = 0;
  for (int seed = 0; seed < a->cells; seed++) {
    if (!a->marks[seed]) continue;
    found += describe(a, flood(a, seed), regions + found);
    if (found == NP_MAX_REGIONS) return -1;
  }
  return found;
}
