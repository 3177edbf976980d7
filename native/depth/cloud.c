// Depth to points, without those that are unsure or lie on a jump in depth.
#include <math.h>

#include "frame.h"

int64_t np_cloud(const np_cloud_settings *settings, const float *rays, const float *depth,
                 const float *confidence, float *points) {
  const np_cloud_settings s = *settings;
  const float *m = s.matrix;
  float *restrict out = points;
  for (int y = 0; y < s.height; y += s.step) {
    const int up = y > 0 ? -s.width : 0, down = y + 1 < s.height ? s.width : 0;
    for (int x = 0; x < s.width; x += s.step) {
      const int64_t at = (int64_t)y * s.width + x;
      const float *here = depth + at, z = *here;
      if (!(z > 0 && confidence[at] >= s.min_confidence)) continue;
      const float jump = s.max_jump * z;
      if ((fabsf(here[-(x > 0)] - z) > jump) | (fabsf(here[x + 1 < s.width] - z) > jump) |
          (fabsf(here[up] - z) > jump) | (fabsf(here[down] - z) > jump) | isnan(rays[2 * at])) {
        continue;
      }
      const float u = rays[2 * at] * z, v = rays[2 * at + 1] * z;
      for (int i = 0; i < 3; i++) {
        out[i] = m[4 * i] * u + m[4 * i + 1] * v + m[4 * i + 2] * z + m[4 * i + 3];
      }
      out[3] = confidence[at];
      out += 4;
    }
  }
  return (out - points) / 4;
}
