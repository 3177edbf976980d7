// The calibration check's inner loops. depth/alignment/kernels.py says what each computes.
#include <math.h>

#include "isa.h"
#include "points.h"

// A neighbour lies within this slope of the axis, and an offset across it costs so much more.
static const float CONE = 0.8f, STRETCH = 3.0f;

static int32_t nearest_on_side(const np_angle_grid *grid, const int32_t *starts,
                               const float *along, const float *across, int32_t own, int side) {
  const float per_cell = 1.0f / grid->cell;
  float best = grid->reach * grid->reach, widest = grid->reach / STRETCH;
  int32_t found = -1;
  int row = (int)(along[own] * per_cell);
  for (int step = 0; row >= 0 && row < grid->rows; step++, row += side) {
    const float least = (float)max_int(step - 1, 0) * grid->cell;
    if (least * least >= best) break;
    const float half = fminf(widest, CONE * (float)(step + 1) * grid->cell);
    const int first = max_int((int)((across[own] - half) * per_cell), 0);
    const int last = min_int((int)((across[own] + half) * per_cell), grid->columns - 1);
    const int32_t *cells = starts + (int64_t)row * grid->columns;
    for (int32_t other = cells[first]; other < cells[last + 1]; other++) {
      const float ahead = (float)side * (along[other] - along[own]);
      const float aside = fabsf(across[other] - across[own]);
      const float cost = ahead * ahead + STRETCH * STRETCH * aside * aside;
      if (cost < best && aside < CONE * ahead) {
        best = cost;
        widest = sqrtf(cost) / STRETCH;
        found = other;
      }
    }
  }
  return found;
}

void np_angular_neighbours(const np_angle_grid *grid, const int32_t *starts, const float *along,
                           const float *across, int32_t count, int32_t *neighbours) {
  for (int32_t own = 0; own < count; own++) {
    neighbours[own] = nearest_on_side(grid, starts, along, across, own, -1);
    neighbours[count + own] = nearest_on_side(grid, starts, along, across, own, 1);
  }
}

void np_local_moments(const float *places, int32_t count, float tolerance, float *moments) {
  for (int32_t own = 0; own < count; own++) {
    const float *centre = places + 4 * own, radius = centre[3];
    float *sums = moments + 6 * own;
    int32_t other = own;
    while (other > 0 && places[4 * (other - 1)] > centre[0] - radius) other--;
    for (; other < count && places[4 * other] <= centre[0] + radius; other++) {
      const float *place = places + 4 * other;
      const float x = place[0] - centre[0], y = place[1] - centre[1];
      if (x * x + y * y > radius * radius || fabsf(place[2] - centre[2]) > tolerance) continue;
      const float terms[6] = {1, x, y, x * x, y * y, x * y};
      for (int term = 0; term < 6; term++) sums[term] += terms[term];
    }
  }
}

// So few edges read little enough of the maps to keep it in the cache, from one pose to the next.
enum { BATCH = 128 };

NP_INLINE float score_batch(const np_projection *c, const int lens, const float *m,
                            const np_edge_columns *e, int32_t start, int32_t end,
                            const int8_t *maps) {
  const float width = (float)c->width, height = (float)c->height;
  int32_t at[BATCH], sum = 0;
  for (int32_t i = start; i < end; i++) {
    const float z = m[8] * e->x[i] + m[9] * e->y[i] + m[10] * e->z[i] + m[11], near = 1.0f / z;
    float x = (m[0] * e->x[i] + m[1] * e->y[i] + m[2] * e->z[i] + m[3]) * near;
    float y = (m[4] * e->x[i] + m[5] * e->y[i] + m[6] * e->z[i] + m[7]) * near;
    int keep = z > 0;
    if (lens != NP_PINHOLE) {
      const float r2 = x * x + y * y;
      keep &= r2 <= c->max_radius_squared;
      distort(lens, c->distortion, r2, &x, &y);
    }
    const float u = c->fx * x + c->cx + 0.5f, v = c->fy * y + c->cy + 0.5f;
    keep &= (u >= 0) & (u < width) & (v >= 0) & (v < height);
    // Floats hold a place in one map exactly, and SSE2 cannot multiply integers.
    const float row = (float)(int32_t)((keep ? v : 0) * e->scale[i]);
    const int32_t column = (int32_t)((keep ? u : 0) * e->scale[i]);
    at[i - start] = ((int32_t)(row * e->pitch[i]) + column + e->first[i]) & -keep;
  }
  for (int32_t i = start; i < end; i++) sum += e->weight[i] * maps[at[i - start]];
  return (float)sum;
}

void np_score_edges(const np_projection *camera, const np_edge_columns *edges, const int8_t *maps,
                    const float *poses, int64_t count, float *scores) {
  const np_projection c = *camera;
  const np_edge_columns e = *edges;
  for (int32_t tile = 0, start = 0; tile < e.tiles; tile++, scores += count) {
    while (start < e.tile_ends[tile]) {
      const int32_t end = min_int(start + BATCH, e.tile_ends[tile]);
      for (int64_t pose = 0; pose < count; pose++) {
        const float *m = poses + 12 * pose;
        if (c.lens == NP_PINHOLE) {
          scores[pose] += score_batch(&c, NP_PINHOLE, m, &e, start, end, maps);
        } else if (c.lens == NP_RATIONAL) {
          scores[pose] += score_batch(&c, NP_RATIONAL, m, &e, start, end, maps);
        } else {
          scores[pose] += score_batch(&c, NP_EQUIDISTANT, m, &e, start, end, maps);
        }
      }
      start = end;
    }
  }
}
