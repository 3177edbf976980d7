// The arithmetic of one point or one return, for C and CUDA alike.
#pragma once

#include "pixels.h"
#include "types.h"

enum { SPACING_SAMPLES = 512, SCATTERED_SUPPORT = 4 };

// atan(r) / r from r squared: two halvings of the angle, then a short series.
NP_INLINE float atan_ratio(float r2) {
  const float first = 1.0f / (1.0f + sqrtf(1.0f + r2));
  const float t2 = r2 * first * first;
  const float second = 1.0f / (1.0f + sqrtf(1.0f + t2));
  const float w = t2 * second * second;
  float series = 0;
  NP_UNROLL
  for (int n = 13; n > 0; n -= 2) series = 1.0f / (float)n - w * series;
  return 4.0f * first * second * series;
}

NP_INLINE void distort(const int lens, const float *d, float r2, float *x, float *y) {
  const float u = *x, v = *y;
  if (lens == NP_RATIONAL) {
    const float radial = (1.0f + r2 * (d[0] + r2 * (d[1] + r2 * d[4]))) /
                         (1.0f + r2 * (d[5] + r2 * (d[6] + r2 * d[7])));
    *x = u * radial + (2.0f * d[2] * u * v + d[3] * (r2 + 2.0f * u * u));
    *y = v * radial + (2.0f * d[3] * u * v + d[2] * (r2 + 2.0f * v * v));
  } else {
    const float ratio = atan_ratio(r2), a2 = r2 * ratio * ratio;
    const float radial = ratio * (1.0f + a2 * (d[0] + a2 * (d[1] + a2 * (d[2] + a2 * d[3]))));
    *x = u * radial;
    *y = v * radial;
  }
}

NP_INLINE float along_axis(const np_projection *c, float px, float py, float pz) {
  return c->matrix[8] * px + c->matrix[9] * py + c->matrix[10] * pz + c->matrix[11];
}

// A point's pixel, or -1, and its depth. Every test is written so that NaN fails it.
NP_INLINE int32_t locate(const np_projection *c, const int lens, float px, float py, float pz,
                         float *depth) {
  const float *m = c->matrix;
  const float z = along_axis(c, px, py, pz);
  float x = (m[0] * px + m[1] * py + m[2] * pz + m[3]) / z;
  float y = (m[4] * px + m[5] * py + m[6] * pz + m[7]) / z;
  int keep = (z >= c->min_depth) & (z <= c->max_depth);
  keep &= (px != 0) | (py != 0) | (pz != 0);
  if (lens != NP_PINHOLE) {
    const float r2 = x * x + y * y;
    keep &= r2 <= c->max_radius_squared;
    distort(lens, c->distortion, r2, &x, &y);
  }
  const float u = c->fx * x + c->cx + 0.5f, v = c->fy * y + c->cy + 0.5f;
  keep &= (u >= 0) & (u < (float)c->width) & (v >= 0) & (v < (float)c->height);
  *depth = z;
  return (int32_t)(keep ? v : 0) * c->width + (int32_t)(keep ? u : -1);
}

typedef struct {
  const float *depths;
  int width, height;
  const uint64_t *marks;  // a bit for each return, or none
} np_sparse;

typedef struct {
  int left, right, top, bottom;  // inclusive
} window;

NP_INLINE window clipped(const np_sparse s, int left, int right, int top, int bottom) {
  const window w = {max_int(left, 0), min_int(right, s.width - 1), max_int(top, 0),
                    min_int(bottom, s.height - 1)};
  return w;
}

NP_INLINE int any_return(const np_sparse s, window w) {
  uint64_t any = 0;
  for (int y = w.top; y <= w.bottom; y++) {
    const int first = y * s.width + w.left, last = y * s.width + w.right;
    for (int at = first; at <= last; at = s.marks ? (at | 63) + 1 : at + 1) {
      any |= s.marks ? s.marks[at >> 6] >> (at & 63) << max_int(63 - (last - at), 0)
                     : bits_of(s.depths[at]) > 0;
    }
  }
  return any != 0;
}

// Columns to the next return on the right, or 0.
NP_INLINE int gap_along(const np_sparse s, int x, int y) {
  for (int gap = 1; gap < 2 * MAX_REACH; gap++) {
    if (any_return(s, clipped(s, x + gap, x + gap, y - 1, y + 1))) return gap;
  }
  return 0;
}

// Rows to the next return below, or 0.
NP_INLINE int gap_across(const np_sparse s, int x, int y, int reach) {
  for (int gap = 2; gap < NO_RETURN && y + gap < s.height; gap++) {
    if (any_return(s, clipped(s, x - reach, x + reach, y + gap, y + gap))) return gap;
  }
  return 0;
}

// The value that `quarters` fourths of the counted gaps lie below.
NP_INLINE int quartile(const int counts[NO_RETURN], int quarters, int fallback) {
  int total = 0;
#ifdef __CUDACC_RTC__
#pragma unroll 1  // or it loads all the counts at once, and spills
#endif
  for (int i = 1; i < NO_RETURN; i++) total += counts[i];
  for (int i = 1, rank = total * quarters / 4; i < NO_RETURN; i++) {
    if ((rank -= counts[i]) < 0) return i;
  }
  return fallback;
}

NP_INLINE window hiding_window(const np_sparse s, int x, int y, int reach, int ring_gap) {
  return clipped(s, x - reach, x + reach, y - ring_gap / 2 - 1, y + ring_gap / 2 + 1);
}

NP_INLINE float hiding_depth(float depth) { return 0.9f * depth; }

// Whether parallax has moved a return onto, or past, a nearer one.
NP_INLINE int has_crossed(const float epipole[3], int x, int y, float depth, int near_x, int near_y,
                          float near) {
  const float parallax = 1.0f / depth - 1.0f / near;
  const float ex = (epipole[0] - (float)x * epipole[2]) * parallax;
  const float ey = (epipole[1] - (float)y * epipole[2]) * parallax;
  const float dx = (float)(x - near_x), dy = (float)(y - near_y);
  const float ee = ex * ex + ey * ey, de = dx * ex + dy * ey;
  return (fabsf(de) < ee) & (dx * dx + dy * dy <= 2.0f * ee);
}

// Whether it has crossed a clearly nearer one in the window.
NP_INLINE int is_hidden(const np_sparse s, window w, const float epipole[3], int at_x, int at_y) {
  const float depth = s.depths[at_y * s.width + at_x], limit = hiding_depth(depth);
  for (int y = w.top; y <= w.bottom; y++) {
    for (int x = w.left; x <= w.right; x++) {
      const float near = s.depths[y * s.width + x];
      if ((uint32_t)bits_of(near) - 1 >= (uint32_t)bits_of(limit) - 1) continue;
      if (has_crossed(epipole, at_x, at_y, depth, x, y, near)) return 1;
    }
  }
  return 0;
}
