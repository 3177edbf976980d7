// Azimuth without libm, so that its loops are vectorised and every machine gives the same bits.
#pragma once
#include <math.h>

#define NP_PI 3.14159265f
// The loader picks the copy. Both give the same bits.
#if defined(__x86_64__) && defined(__GLIBC__)
#define NP_WIDE_WHERE_POSSIBLE __attribute__((target_clones("avx2", "default")))
#else
#define NP_WIDE_WHERE_POSSIBLE
#endif

// atan2, to within 2e-5.
static inline float azimuth_of(float x, float y) {
  const float ax = fabsf(x), ay = fabsf(y);
  const float t = (ax < ay ? ax : ay) / ((ax < ay ? ay : ax) + 1e-30f), s = t * t;
  float angle =
      t * (0.999866f + s * (-0.3302995f + s * (0.180141f + s * (-0.085133f + s * 0.0208351f))));
  angle = ax < ay ? NP_PI / 2 - angle : angle;
  angle = x < 0 ? NP_PI - angle : angle;
  return y < 0 ? -angle : angle;
}
