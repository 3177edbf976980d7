// The coarse fill: the returns above and below each pixel, the plane between them, the nearest.
#include "frame.h"

enum { CHUNK = 1024 };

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

void NP_PIXELS(np_columns)(np_frame *f) {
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
  for (int x = 0; x < columns; x++) {
    f->above[x] = distance_of(f->below[x]) == 0 ? f->below[x] : NO_RETURN;
  }
  for (int y = 1; y < f->rows; y++) {
    const uint32_t *below = f->below + y * pitch;
    uint32_t *row = f->above + y * pitch;
    for (int x = 0; x < columns; x++) {
      const uint32_t here = below[x], carried = one_row_on(row[x - pitch]);
      row[x] = distance_of(here) == 0 ? here : carried;
    }
  }
}

static void fill_chunk(const np_frame *f, int64_t at, int start, int count) {
  const uint32_t *restrict above = f->above + at, *restrict below = f->below + at;
  float *restrict planar = f->planar + at, *restrict nearest = f->nearest + at;
  const int side = 2 * f->reach, near_enough = f->ring_gap * f->ring_gap, max_gap = f->max_gap;

  // The nearest return in each column, for this chunk and as far to its sides as is searched.
  int32_t cost_storage[CHUNK + 2 * MARGIN], *cost = cost_storage + MARGIN;
  float depth_storage[CHUNK + 2 * MARGIN], *depth = depth_storage + MARGIN;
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
    const int supported =
        (best <= near_enough) | (distance_of(above[x]) + distance_of(below[x]) <= max_gap);
    nearest[x] = supported ? found : -found;
  }
}

void NP_PIXELS(np_fill)(np_frame *f, int first, int last) {
  for (int y = 4 * first; y < 4 * last; y++) {
    for (int x = 0; x < f->columns; x += CHUNK) {
      fill_chunk(f, y * f->pitch + x, x, min_int(CHUNK, f->columns - x));
    }
  }
}
