// Work on the few pixels that hold a return: list them, measure their spacing, drop hidden ones.
#include "frame.h"
#include "pattern.h"
#include "points.h"

enum { CHUNK = 16, RUN = 256 };

typedef struct {
  np_frame *frame;
  np_sparse sparse;
  const float *epipole;
} job;

static int first_row(const np_frame *f, int band) { return f->height * band / f->bands; }

// A band's list starts where its pixels would, were every one a return.
static void list_band(void *context, int band) {
  const job *j = context;
  np_frame *f = j->frame;
  const int width = f->width, end_row = first_row(f, band + 1);
  np_return *const first = f->returns + first_row(f, band) * width, *next = first;
  for (int y = first_row(f, band); y < end_row; y++) {
    const float *sparse = j->sparse.depths + y * width;
    for (int start = 0; start < width; start += CHUNK) {
      const int end = min_int(start + CHUNK, width);
      if (end - start == CHUNK) {
        uint64_t words[CHUNK / 2], any = 0;
        memcpy(words, sparse + start, sizeof words);
        for (int i = 0; i < CHUNK / 2; i++) any |= words[i];
        if (!any) continue;
      }
      for (int x = start; x < end; x++) {  // without a branch, which would be mispredicted
        *next = (np_return){(uint16_t)x, (uint16_t)y, sparse[x]};
        next += bits_of(sparse[x]) > 0;
      }
    }
  }
  f->band_counts[band] = (int)(next - first);
}

void np_list_returns(np_pool *pool, np_frame *f, const float *sparse) {
  job j = {f, {sparse, f->width, f->height}, NULL};
  np_parallel(pool, list_band, &j, f->bands);
  f->count = f->band_counts[0];
  for (int band = 1; band < f->bands; f->count += f->band_counts[band++]) {
    memmove(f->returns + f->count, f->returns + first_row(f, band) * f->width,
            f->band_counts[band] * sizeof(np_return));
  }
}

static int rows_between(const np_frame *f, np_sparse s, int step) {
  int across[NO_RETURN] = {0};
  for (int i = 0; i < f->count; i += step) {
    across[gap_across(s, f->returns[i].x, f->returns[i].y, f->reach)]++;
  }
  return quartile(across, 2, 4);
}

void np_measure_spacing(np_frame *f, const float *sparse) {
  const np_sparse s = {sparse, f->width, f->height};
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

static void find_places(np_frame *f) {
  const int least = max_int(f->ring_gap, 1);
  int x[PATTERN_COLUMNS], up[PATTERN_COLUMNS];
  for (int i = 0; i < PATTERN_COLUMNS; i++) {
    x[i] = pattern_column(i, f->columns);
    up[i] = NO_RETURN;
  }
  memset(f->places, 0, f->rows * sizeof *f->places);
  for (int y = f->count ? f->returns[0].y : 0; f->count && y < f->returns[f->count - 1].y; y++) {
    const uint32_t *below = f->below + y * f->pitch;
    uint8_t gaps[PATTERN_COLUMNS];
    for (int i = 0; i < PATTERN_COLUMNS; i++) {
      up[i] = distance_of(below[x[i]]) ? up[i] + 1 : 0;
      gaps[i] = gap_between(up[i], distance_of(below[f->pitch + x[i]]), least);
    }
    f->places[y] = median_gap(gaps, least);
  }
  place_rows(f->places, f->rows, least);
}

void np_limit_rows(np_frame *f) {
  const int support = f->support, is_even = f->version < 2;
  if (!is_even) find_places(f);
  for (int y = 0; y < f->rows; y++) {
    f->limits[y] = is_even ? even_limits(support, f->max_gap)
                           : pattern_limits(f->places, f->rows, y, support, f->max_gap);
    if (!f->count) continue;
    const int first_row = f->returns[0].y, end_row = f->returns[f->count - 1].y + 1;
    f->support = max_int(f->support, beyond_returns(f->limits[y], y, first_row, end_row));
  }
}

static int tiles_across(const np_frame *f) { return (f->width >> TILE_SHIFT) + 1; }

static void find_tile_nearest(np_frame *f) {
  const int across = tiles_across(f), tiles = across * ((f->height >> TILE_SHIFT) + 1);
  for (int i = 0; i < tiles; i++) f->tile_nearest[i] = INFINITY;
  for (int i = 0; i < f->count; i++) {
    const np_return r = f->returns[i];
    float *tile = &f->tile_nearest[(r.y >> TILE_SHIFT) * across + (r.x >> TILE_SHIFT)];
    *tile = r.depth < *tile ? r.depth : *tile;
  }
}

static float nearest_in_tiles(const np_frame *f, window w) {
  float nearest = INFINITY;
  for (int y = w.top >> TILE_SHIFT; y <= w.bottom >> TILE_SHIFT; y++) {
    for (int x = w.left >> TILE_SHIFT; x <= w.right >> TILE_SHIFT; x++) {
      const float tile = f->tile_nearest[y * tiles_across(f) + x];
      nearest = tile < nearest ? tile : nearest;
    }
  }
  return nearest;
}

// Bands take turns at runs of returns, as the hidden ones cluster.
static void mark_band(void *context, int band) {
  const job *j = context;
  const np_frame *f = j->frame;
  for (int start = band * RUN; start < f->count; start += f->bands * RUN) {
    for (np_return *r = f->returns + start; r < f->returns + min_int(start + RUN, f->count); r++) {
      const window w = hiding_window(j->sparse, r->x, r->y, f->reach, f->ring_gap);
      if (nearest_in_tiles(f, w) >= hiding_depth(r->depth)) continue;
      if (is_hidden(j->sparse, w, j->epipole, r->x, r->y)) r->depth = 0;
    }
  }
}

void np_drop_hidden(np_pool *pool, np_frame *f, const float epipole[3], float *sparse) {
  if (epipole[0] == 0 && epipole[1] == 0 && epipole[2] == 0) return;
  find_tile_nearest(f);
  // Mark first and erase after, so that a hidden return still hides those behind it.
  job j = {f, {sparse, f->width, f->height}, epipole};
  np_parallel(pool, mark_band, &j, f->bands);
  int kept = 0;
  for (int i = 0; i < f->count; i++) {
    const np_return r = f->returns[i];
    if (r.depth > 0) {
      f->returns[kept++] = r;
    } else {
      sparse[r.y * f->width + r.x] = 0;
    }
  }
  f->count = kept;
}
