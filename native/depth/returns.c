// Work on the few pixels that hold a return: list them, measure their spacing, drop hidden ones.
#include "frame.h"
#include "pattern.h"
#include "points.h"

typedef struct {
  const np_isa *isa;
  np_frame *frame;
  const float *sparse;
  const float *epipole;
} job;

static void mark_returns(np_frame *f, const float *sparse) {
  const int64_t pixels = (int64_t)f->width * f->height;
  for (int64_t start = 0; start < pixels; start += 64) {
    uint8_t found[64] = {0};
    const int count = pixels - start < 64 ? (int)(pixels - start) : 64;
    for (int i = 0; i < count; i++) found[i] = bits_of(sparse[start + i]) > 0;
    uint64_t bits = 0, eight;
    for (int i = 0; i < 64; i += 8) {
      memcpy(&eight, found + i, sizeof eight);
      bits |=
          eight * 0x0102040810204080 >> 56 << i;  // Each byte's lowest bit goes to the top byte.
    }
    f->marks[start / 64] = bits;
  }
}

void np_list_returns(np_frame *f, const float *sparse, int is_marked) {
  if (!is_marked) mark_returns(f, sparse);
  const int width = f->width, words = (width * f->height + 63) / 64;
  np_return *next = f->returns;
  for (int word = 0, y = 0, row = 0; word < words; word++) {
    for (uint64_t bits = f->marks[word]; bits; bits &= bits - 1) {
      const int pixel = 64 * word + __builtin_ctzll(bits);
      for (; pixel - row >= width; row += width) y++;
      *next++ = (np_return){(uint16_t)(pixel - row), (uint16_t)y, sparse[pixel]};
    }
  }
  f->count = (int)(next - f->returns);
}

static int rows_between(const np_frame *f, np_sparse s, int step) {
  int across[NO_RETURN] = {0};
  for (int i = 0; i < f->count; i += step) {
    across[gap_across(s, f->returns[i].x, f->returns[i].y, f->reach)]++;
  }
  return quartile(across, 2, 4);
}

void np_measure_spacing(np_frame *f, const float *sparse) {
  const np_sparse s = {sparse, f->width, f->height, f->marks};
  const int step = f->count / SPACING_SAMPLES + 1;
  int along[NO_RETURN] = {0};
  for (int i = 0; i < f->count; i += step) along[gap_along(s, f->returns[i].x, f->returns[i].y)]++;
  const int short_step = quartile(along, 1, 2), long_step = quartile(along, 3, 2);
  f->reach = long_step / 2 + 1;
  int gap, gaps_of_support = 1;
  while ((gap = rows_between(f, s, step)) < f->reach && long_step >= 2 * short_step) {
    f->reach = f->reach * 3 / 4;
    gaps_of_support = SCATTERED_SUPPORT;
  }
  f->ring_gap = min_int(gap, f->max_gap);
  f->support = min_int(gaps_of_support * gap, f->max_gap);
}

// Each row's gap between rings.
static void gaps_band(void *context, int band) {
  np_frame *f = context;
  const int least = max_int(f->ring_gap, 1), top = f->returns[0].y;
  const int rows = f->returns[f->count - 1].y - top;
  const int first = top + rows * band / f->bands, end = top + rows * (band + 1) / f->bands;
  int x[PATTERN_COLUMNS], up[PATTERN_COLUMNS], down[PATTERN_COLUMNS], next[PATTERN_COLUMNS];
  for (int i = 0; i < PATTERN_COLUMNS; i++) {
    x[i] = (int)in_row(f, pattern_column(i, f->columns));
    int y = first - 1;
    while (y >= top && distance_of(f->below[y * f->pitch + x[i]])) y--;
    up[i] = y < top ? NO_RETURN : first - 1 - y;
    down[i] = distance_of(f->below[first * f->pitch + x[i]]);
  }
  for (int y = first; y < end; y++) {
    const int32_t *below = f->below + (y + 1) * f->pitch;
    uint8_t gaps[PATTERN_COLUMNS];
    for (int i = 0; i < PATTERN_COLUMNS; i++) next[i] = below[x[i]];
    for (int i = 0; i < PATTERN_COLUMNS; i++) {
      up[i] = down[i] ? up[i] + 1 : 0;
      down[i] = distance_of(next[i]);
      gaps[i] = gap_between(up[i], down[i], least);
    }
    f->places[y] = median_gap(gaps, least);
  }
}

void np_limit_rows(np_pool *pool, np_frame *f) {
  const int support = f->support, is_even = f->version < 2;
  if (!is_even) {
    memset(f->places, 0, f->rows * sizeof *f->places);
    if (f->count) np_parallel(pool, gaps_band, f, f->bands);
    place_rows(f->places, f->rows, max_int(f->ring_gap, 1));
  }
  for (int y = 0; y < f->rows; y++) {
    f->limits[y] = is_even ? even_limits(support, f->max_gap)
                           : pattern_limits(f->places, f->rows, y, support, f->max_gap);
    if (!f->count) continue;
    const int first_row = f->returns[0].y, end_row = f->returns[f->count - 1].y + 1;
    f->support = max_int(f->support, beyond_returns(f->limits[y], y, first_row, end_row));
  }
}

static void hidden_band(void *context, int band) {
  const job *j = context;
  j->isa->hidden(j->frame, band, j->sparse, j->epipole);
}

void np_drop_hidden(const np_isa *isa, np_pool *pool, np_frame *f, const float epipole[3],
                    float *sparse, int erases_all) {
  // Mark first and erase after, so that a hidden return still hides those behind it.
  job j = {isa, f, sparse, epipole};
  if (epipole[0] != 0 || epipole[1] != 0 || epipole[2] != 0) {
    np_parallel(pool, hidden_band, &j, f->bands);
  }
  int kept = 0, y = 0;
  for (int i = 0, count = f->count; i < count; i++) {
    const np_return r = f->returns[i];
    while (y <= r.y) f->row_starts[y++] = kept;
    f->returns[kept] = r;
    kept += r.depth > 0;
    if (erases_all || r.depth == 0) sparse[r.y * f->width + r.x] = 0;
  }
  while (y <= f->rows) f->row_starts[y++] = kept;
  f->count = kept;
}
