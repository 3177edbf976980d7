// Points to a sparse depth image, through a z-buffer.
#include <math.h>

#include "frame.h"

enum { CHUNK = 256 };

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

// Each point's pixel, or -1, and its depth. Every test is written so that NaN fails it.
NP_INLINE void locate(const np_projection *c, const int lens, float p[3][CHUNK], int count,
                      int32_t *restrict pixels, float *restrict depths) {
  const float *m = c->matrix;
  for (int i = 0; i < count; i++) {
    const float z = m[8] * p[0][i] + m[9] * p[1][i] + m[10] * p[2][i] + m[11];
    float x = (m[0] * p[0][i] + m[1] * p[1][i] + m[2] * p[2][i] + m[3]) / z;
    float y = (m[4] * p[0][i] + m[5] * p[1][i] + m[6] * p[2][i] + m[7]) / z;
    int keep = (z >= c->min_depth) & (z <= c->max_depth);
    keep &= (p[0][i] != 0) | (p[1][i] != 0) | (p[2][i] != 0);
    if (lens != NP_PINHOLE) {
      const float r2 = x * x + y * y;
      keep &= r2 <= c->max_radius_squared;
      distort(lens, c->distortion, r2, &x, &y);
    }
    const float u = c->fx * x + c->cx + 0.5f, v = c->fy * y + c->cy + 0.5f;
    keep &= (u >= 0) & (u < (float)c->width) & (v >= 0) & (v < (float)c->height);
    pixels[i] = (int32_t)(keep ? v : 0) * c->width + (int32_t)(keep ? u : -1);
    depths[i] = z;
  }
}

void NP_PIXELS(np_project)(const np_projection *projection, const uint8_t *points, int64_t count,
                           int64_t stride, float *sparse) {
  const np_projection c = *projection;
  memset(sparse, 0, sizeof(float) * c.width * c.height);
  for (int64_t start = 0; start < count; start += CHUNK) {
    const int size = count - start < CHUNK ? (int)(count - start) : CHUNK;
    float p[3][CHUNK], depths[CHUNK];
    int32_t pixels[CHUNK], all = -1;
    for (int i = 0; i < size; i++) {
      const uint8_t *point = points + (start + i) * stride;
      for (int axis = 0; axis < 3; axis++) memcpy(&p[axis][i], point + 4 * axis, sizeof(float));
    }
    if (c.lens == NP_PINHOLE) {
      locate(&c, NP_PINHOLE, p, size, pixels, depths);
    } else if (c.lens == NP_RATIONAL) {
      locate(&c, NP_RATIONAL, p, size, pixels, depths);
    } else {
      locate(&c, NP_EQUIDISTANT, p, size, pixels, depths);
    }
    for (int i = 0; i < size; i++) all &= pixels[i];
    for (int i = 0; all >= 0 && i < size; i++) {
      if (pixels[i] < 0) continue;
      float *pixel = sparse + pixels[i];
      // Less one, an empty pixel's bits are the largest of all.
      const uint32_t held = (uint32_t)bits_of(*pixel) - 1, found = bits_of(depths[i]) - 1;
      *pixel = float_of((int32_t)(held < found ? held : found) + 1);
    }
  }
}
