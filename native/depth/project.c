// Points to a sparse depth image, through a z-buffer.
#include <math.h>

#include "frame.h"

// atan(r) / r from r squared: two halvings of the angle, then a short series.
NP_INLINE float atan_ratio(float r2) {
  const float first = 1.0f / (1.0f + sqrtf(1.0f + r2));
  const float t2 = r2 * first * first;
  const float second = 1.0f / (1.0f + sqrtf(1.0f + t2));
  const float w = t2 * second * second;
  float series = 0;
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

// Every test is written so that NaN fails it.
NP_INLINE void project(const np_projection c, const int lens, const uint8_t *points, int64_t count,
                       int64_t stride, float *sparse) {
  const float *m = c.matrix;
  for (int64_t i = 0; i < count; i++) {
    float p[3];
    memcpy(p, points + i * stride, sizeof p);
    const float z = m[8] * p[0] + m[9] * p[1] + m[10] * p[2] + m[11];
    if (!(z >= c.min_depth && z <= c.max_depth)) continue;
    float x = (m[0] * p[0] + m[1] * p[1] + m[2] * p[2] + m[3]) / z;
    float y = (m[4] * p[0] + m[5] * p[1] + m[6] * p[2] + m[7]) / z;
    if (lens != NP_PINHOLE) {
      const float r2 = x * x + y * y;
      if (!(r2 <= c.max_radius_squared)) continue;
      distort(lens, c.distortion, r2, &x, &y);
    }
    const float u = c.fx * x + c.cx + 0.5f, v = c.fy * y + c.cy + 0.5f;
    if (!(u >= 0 && u < (float)c.width && v >= 0 && v < (float)c.height)) continue;
    if (p[0] == 0 && p[1] == 0 && p[2] == 0) continue;
    float *pixel = sparse + (int64_t)v * c.width + (int64_t)u;
    // Less one, an empty pixel's bits are the largest of all.
    *pixel = (uint32_t)bits_of(*pixel) - 1 < (uint32_t)bits_of(z) ? *pixel : z;
  }
}

void np_project(const np_projection *c, const uint8_t *points, int64_t count, int64_t stride,
                float *sparse) {
  memset(sparse, 0, sizeof(float) * c->width * c->height);
  if (c->lens == NP_PINHOLE) {
    project(*c, NP_PINHOLE, points, count, stride, sparse);
  } else {
    project(*c, c->lens, points, count, stride, sparse);
  }
}
