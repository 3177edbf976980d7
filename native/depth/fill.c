// The coarse fill: the returns above and below each pixel, the plane between them, the nearest.
#include "frame.h"

enum { CHUNK = 2048, SEARCH = 4 * MAX_REACH };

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

// Only the last return above matters, so this looks ever further up until each column has one.
void NP_PIXELS(np_start_fill)(const np_frame *f, int band, int y) {
  const int columns = f->columns,
            top = max_int(y - (NO_RETURN - 1), f->count ? f->returns[0].y : y);
  uint32_t *restrict before = above_row(f, band, y - 1);
  for (int x = 0; x < columns; x++) before[x] = NO_RETURN;
  for (int row = y - 1, open = 1; row >= top && open; row--) {
    const uint32_t *restrict below = f->below + row * f->pitch;
    open = 0;
    for (int x = 0; x < columns; x++) {
      const uint32_t found = distance_of(below[x]) == 0 ? below[x] + (y - 1 - row) : NO_RETURN;
      before[x] = before[x] == NO_RETURN ? found : before[x];
      open |= before[x] == NO_RETURN;
    }
  }
}

static int fill_chunk(const np_frame *f, int band, int y, int start, int count) {
  const uint32_t *restrict above = above_row(f, band, y) + start;
  const uint32_t *restrict below = f->below + y * f->pitch + start;
  float *restrict planar = planar_row(f, band, y) + start;
  float *restrict nearest = nearest_row(f, band, y) + start;
  const int side = 2 * f->reach;
  const np_row_limits limits = f->limits[y];

  // The nearest return in each column, for this chunk and as far to its sides as is searched.
  int32_t cost_storage[CHUNK + 2 * SEARCH], *cost = cost_storage + SEARCH;
  float depth_storage[CHUNK + 2 * SEARCH], *depth = depth_storage + SEARCH;
  const int from = max_int(-2 * side, -start), to = min_int(count + 2 * side, f->columns - start);
  for (int x = -2 * side; x < from; x++) cost[x] = NO_RETURN * NO_RETURN, depth[x] = 0;
  for (int x = to; x < count + 2 * side; x++) cost[x] = NO_RETURN * NO_RETURN, depth[x] = 0;
  for (int x = from; x < to; x++) {
    const uint32_t closer = closer_of(above[x], below[x]);
    cost[x] = distance_of(closer) * distance_of(closer);
    depth[x] = depth_of(closer);
  }

  int any_valid = 0;
#pragma GCC ivdep
  for (int x = 0; x < count; x++) {
    const np_filled filled =
        fill_pixel(above[x], below[x], cost + x, depth + x, side, side, limits);
    planar[x] = filled.planar, nearest[x] = filled.nearest;
    any_valid |= filled.is_valid;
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
