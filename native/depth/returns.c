// Work on the few pixels that hold a return: list them, measure their spacing, drop hidden ones.
#include <math.h>

#include "frame.h"

enum { SPACING_SAMPLES = 512, CHUNK = 16, SCATTERED_SUPPORT = 4 };
static const float NEARER = 0.9f;

void np_list_returns(np_frame *f, const float *sparse) {
  const int width = f->width;
  np_return *next = f->returns;
  for (int y = 0; y < f->height; y++, sparse += width) {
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
  f->count = (int)(next - f->returns);
}

typedef struct {
  int left, right, top, bottom;  // inclusive
} window;

static window clipped(const np_frame *f, int left, int right, int top, int bottom) {
  return (window){max_int(left, 0), min_int(right, f->width - 1), max_int(top, 0),
                  min_int(bottom, f->height - 1)};
}

NP_INLINE int any_return(const np_frame *f, const float *sparse, window w) {
  int32_t any = 0;
  for (int y = w.top; y <= w.bottom; y++) {
    for (int x = w.left; x <= w.right; x++) any |= bits_of(sparse[y * f->width + x]) > 0;
  }
  return any;
}

// The value that `quarters` fourths of the counted ones lie below.
static int quartile(const int counts[NO_RETURN], int quarters, int fallback) {
  int total = 0;
  for (int i = 0; i < NO_RETURN; i++) total += counts[i];
  for (int i = 0, rank = total * quarters / 4; i < NO_RETURN; i++) {
    if ((rank -= counts[i]) < 0) return i;
  }
  return fallback;
}

static int rows_between(const np_frame *f, const float *sparse, int step) {
  int across[NO_RETURN] = {0};
  for (int i = 0; i < f->count; i += step) {
    const int x = f->returns[i].x, y = f->returns[i].y;
    for (int gap = 2; gap < NO_RETURN && y + gap < f->height; gap++) {
      const window row = clipped(f, x - f->reach, x + f->reach, y + gap, y + gap);
      if (!any_return(f, sparse, row)) continue;
      across[gap]++;
      break;
    }
  }
  return quartile(across, 2, 4);
}

void np_measure_spacing(np_frame *f, const float *sparse) {
  const int step = f->count / SPACING_SAMPLES + 1;
  int along[NO_RETURN] = {0};
  for (int i = 0; i < f->count; i += step) {
    const int x = f->returns[i].x, y = f->returns[i].y;
    for (int gap = 1; gap < 2 * MAX_REACH; gap++) {
      if (!any_return(f, sparse, clipped(f, x + gap, x + gap, y - 1, y + 1))) continue;
      along[gap]++;
      break;
    }
  }
  const int short_step = quartile(along, 1, 2), long_step = quartile(along, 3, 2);
  f->reach = long_step / 2 + 1;
  int gap, gaps_of_support = 1;
  while ((gap = rows_between(f, sparse, step)) < f->reach && long_step >= 2 * short_step) {
    f->reach = f->reach * 3 / 4;
    gaps_of_support = SCATTERED_SUPPORT;
  }
  f->ring_gap = min_int(gap, f->max_gap);
  f->support = min_int(gaps_of_support * gap, f->max_gap);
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

static int is_hidden(const np_frame *f, const float epipole[3], const float *sparse, np_return r) {
  const int rows = f->ring_gap / 2 + 1;
  const window w = clipped(f, r.x - f->reach, r.x + f->reach, r.y - rows, r.y + rows);
  const float limit = NEARER * r.depth;
  if (nearest_in_tiles(f, w) >= limit) return 0;
  const float toward_x = epipole[0] - (float)r.x * epipole[2];
  const float toward_y = epipole[1] - (float)r.y * epipole[2];
  for (int y = w.top; y <= w.bottom; y++) {
    for (int x = w.left; x <= w.right; x++) {
      const float near = sparse[y * f->width + x];
      if ((uint32_t)bits_of(near) - 1 >= (uint32_t)bits_of(limit) - 1) continue;
      const float parallax = 1.0f / r.depth - 1.0f / near;
      const float ex = toward_x * parallax, ey = toward_y * parallax;
      const float dx = (float)(r.x - x), dy = (float)(r.y - y);
      const float ee = ex * ex + ey * ey, de = dx * ex + dy * ey;
      if (fabsf(de) < ee && dx * dx + dy * dy <= 2.0f * ee) return 1;
    }
  }
  return 0;
}

void np_drop_hidden(np_frame *f, const float epipole[3], float *sparse) {
  if (epipole[0] == 0 && epipole[1] == 0 && epipole[2] == 0) return;
  find_tile_nearest(f);
  // Mark first and erase after, so that a hidden return still hides those behind it.
  for (int i = 0; i < f->count; i++) {
    if (is_hidden(f, epipole, sparse, f->returns[i])) f->returns[i].depth = 0;
  }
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
