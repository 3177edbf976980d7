// The coarse fill: the returns above and below each pixel, the plane between them, the nearest.
#include "frame.h"

enum { CHUNK = 2048, SEARCH = 4 * MAX_REACH };

NP_INLINE uint32_t one_row_on(uint32_t packed) {
  return distance_of(packed) >= NO_RETURN - 1 ? NO_RETURN : packed + 1;
}

// Each pixel within reach takes the closest return of its row, the left one in a tie.
static void widen(const np_frame *f, const np_return *first, const np_return *last, uint32_t *row) {
  const int reach = f->reach, columns = f->columns;
  for (int start = 0; first < last; first++) {
    const uint32_t packed = (uint32_t)bits_of(first->depth) & ~0xFFu;
    const int end = min_int(first->x + reach + 1, columns);
    for (int x = max_int(start, first->x - reach); x < end; x++) row[x] = packed;
    if (first + 1 < last) start = (first[0].x + first[1].x) / 2 + 1;
  }
}

void NP_PIXELS(np_below)(np_frame *f) {
  const int columns = f->columns;
  const int64_t pitch = f->pitch;
  const np_return *last = f->returns + f->count;
  for (int y = f->rows - 1; y >= 0; y--) {
    uint32_t *row = f->below + y * pitch;
    if (y == f->rows - 1) {
      for (int x = 0; x < columns; x++) row[x] = NO_RETURN;
    } else {
      for (int x = 0; x < columns; x++) row[x] = one_row_on(row[x + pitch]);
    }
    const np_return *first = last;
    while (first > f->returns && first[-1].y == y) first--;
    widen(f, first, last, row);
    last = first;
  }
}

void NP_PIXELS(np_carry_row)(const np_frame *f, int band, int y) {
  const uint32_t *restrict below = f->below + y * f->pitch;
  const uint32_t *restrict before = above_row(f, band, y - 1);
  uint32_t *restrict row = above_row(f, band, y);
  const int columns = f->columns;
  for (int x = 0; x < columns; x++) {
    const uint32_t here = below[x], carried = one_row_on(before[x]);
    row[x] = distance_of(here) == 0 ? here : carried;
  }
}

void NP_PIXELS(np_start_fill)(const np_frame *f, int band, int y) {
  const int earliest = max_int(y - NO_RETURN, 0), columns = f->columns;
  uint32_t *before = above_row(f, band, earliest - 1);
  for (int x = 0; x < columns; x++) before[x] = NO_RETURN;
  for (int row = earliest; row < y; row++) NP_PIXELS(np_carry_row)(f, band, row);
}

static int fill_chunk(const np_frame *f, int band, int y, int start, int count) {
  const uint32_t *restrict above = above_row(f, band, y) + start;
  const uint32_t *restrict below = f->below + y * f->pitch + start;
  float *restrict planar = planar_row(f, band, y) + start;
  float *restrict nearest = nearest_row(f, band, y) + start;
  const int side = 2 * f->reach, near_enough = f->support * f->support, max_gap = f->max_gap;

  // The nearest return in each column, for this chunk and as far to its sides as is searched.
  int32_t cost_storage[CHUNK + 2 * SEARCH], *cost = cost_storage + SEARCH;
  float depth_storage[CHUNK + 2 * SEARCH], *depth = depth_storage + SEARCH;
  const int from = max_int(-2 * side, -start), to = min_int(count + 2 * side, f->columns - start);
  for (int x = -2 * side; x < from; x++) cost[x] = NO_RETURN * NO_RETURN, depth[x] = 0;
  for (int x = to; x < count + 2 * side; x++) cost[x] = NO_RETURN * NO_RETURN, depth[x] = 0;
  for (int x = from; x < to; x++) {
    const uint32_t up = above[x], down = below[x];
    const uint32_t closer = distance_of(up) <= distance_of(down) ? up : down;
    cost[x] = distance_of(closer) * distance_of(closer);
    depth[x] = depth_of(closer);
  }

  const int offsets[] = {-side, side, -2 * side, 2 * side};
  int any_valid = 0;
#pragma GCC ivdep
  for (int x = 0; x < count; x++) {
    int32_t best = cost[x];
    float found = depth[x];
    NP_UNROLL
    for (int i = 0; i < 4; i++) {
      const int32_t other = cost[x + offsets[i]] + offsets[i] * offsets[i];
      const float candidate = depth[x + offsets[i]];
      found = other < best ? candidate : found;
      best = min_int(other, best);
    }
    const np_span s = span_of(above[x], below[x], found);
    planar[x] = s.above * s.below / at_least(s.below + s.along * (s.above - s.below), 1e-9f);
    const int between_columns = max_int(cost[x - side], cost[x + side]) <= near_enough;
    const int supported = between_columns | (best <= near_enough) |
                          (distance_of(above[x]) + distance_of(below[x]) <= max_gap);
    nearest[x] = supported ? found : -found;
    any_valid |= supported;
  }
  return any_valid;
}

int NP_PIXELS(np_fill_row)(const np_frame *f, int band, int y) {
  int any_valid = 0;
  for (int x = 0; x < f->columns; x += CHUNK) {
    any_valid |= fill_chunk(f, band, y, x, min_int(CHUNK, f->columns - x));
  }
  return any_valid;
}
