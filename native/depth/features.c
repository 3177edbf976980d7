// The network's input: eight bytes for every second pixel, in 2x2 blocks.
#include <math.h>

#include "frame.h"

// A float's bits are a piecewise-linear logarithm: `steps_log2` = 4 gives 16 steps an octave.
NP_INLINE int32_t log_steps(float value, int steps_log2) {
  return (bits_of(value) - bits_of(1.0f)) >> (23 - steps_log2);
}

NP_INLINE uint32_t contrast(float a, float b) {
  const int32_t size = log_steps(1.0f + 250.0f * (fabsf(a - b) / at_least(a + b, 1e-9f)), 4);
  return (a < b ? -size : size) & 0xFF;
}

NP_INLINE uint32_t distance_feature(uint32_t packed) {
  return (log_steps((float)(distance_of(packed) + 1), 4) - 1) & 0xFF;
}

NP_INLINE uint32_t depth_feature(float depth) {
  return min_int(max_int(log_steps(depth, 4) - 48, INT8_MIN), INT8_MAX) & 0xFF;
}

// Two words a pixel, kept apart so that the loop vectorises.
static void features_of_row(const np_frame *f, int band, int y, uint32_t *restrict first,
                            uint32_t *restrict second) {
  const uint32_t *above = above_row(f, band, y), *below = f->below + y * f->pitch;
  const float *planar = planar_row(f, band, y), *nearest = nearest_row(f, band, y);
  const float *lower = y + 2 < f->rows ? planar_row(f, band, y + 2) : planar;
  const int count = (f->columns / 2 + 15) & ~15;  // into the margin, for whole vectors
#pragma GCC ivdep
  for (int i = 0; i < count; i++) {
    const int x = 2 * i;
    const np_span s = span_of(above[x], below[x], fabsf(nearest[x]));
    const float here = planar[x], top = depth_of(above[x]);
    first[i] = contrast(s.above, s.below) | contrast(present_or(lower[x], here), here) << 8 |
               contrast(present_or(planar[x + 2], here), here) << 16 |
               contrast(present_or(planar[x + 1], here), here) << 24;
    second[i] = contrast(present_or(depth_of(above[x + 2]), top), top) |
                distance_feature(above[x]) << 8 | distance_feature(below[x]) << 16 |
                depth_feature(here) << 24;
  }
}

void NP_PIXELS(np_features)(const np_frame *f, int band, int first, int last, int8_t *features) {
  uint32_t *words[4];
  for (int i = 0; i < 4; i++) words[i] = (uint32_t *)scratch_row(f, band, i);
  const int blocks = f->columns / 4;
  int next = 4 * first;
  NP_PIXELS(np_start_fill)(f, band, next);
  for (int y = first; y < last; y++) {
    for (; next <= min_int(4 * y + 4, f->rows - 1); next++) {
      NP_PIXELS(np_carry_row)(f, band, next);
      if (next % 2 == 0) NP_PIXELS(np_fill_row)(f, band, next);
    }
    features_of_row(f, band, 4 * y, words[0], words[1]);
    features_of_row(f, band, 4 * y + 2, words[2], words[3]);
    int8_t *out = features + (int64_t)y * blocks * 4 * FEATURES;
    for (int x = 0; x < blocks; x++, out += 4 * FEATURES) {
      const uint32_t block[8] = {words[0][2 * x],     words[1][2 * x],    words[0][2 * x + 1],
                                 words[1][2 * x + 1], words[2][2 * x],    words[3][2 * x],
                                 words[2][2 * x + 1], words[3][2 * x + 1]};
      memcpy(out, block, sizeof block);
    }
  }
}
