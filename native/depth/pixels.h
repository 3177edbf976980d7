// The arithmetic of one pixel of the fill, the features and the blend, for C and CUDA alike.
#pragma once

#include <math.h>
#include <string.h>

enum {
  NO_RETURN = 255,  // as a packed return: depth 0, at the largest distance
  MAX_REACH = 32,
  FEATURES = 8,
  CANDIDATES = 11,
  FACTOR = CANDIDATES,  // the head's outputs after the candidates' logits
  CONFIDENCE = CANDIDATES + 1,
  OUTPUTS = CANDIDATES + 2,
  HEAD_CHANNELS = 4 * OUTPUTS,
  NEAR_SIDE = 3,
  FAR_SIDE = 10,
  VERTICAL = 12,  // rows to the farthest candidates
};

NP_INLINE int32_t bits_of(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

NP_INLINE float float_of(int32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

NP_INLINE int min_int(int a, int b) { return a < b ? a : b; }
NP_INLINE int max_int(int a, int b) { return a > b ? a : b; }
NP_INLINE float at_least(float value, float floor) { return value > floor ? value : floor; }
NP_INLINE float present_or(float depth, float fallback) { return depth > 0 ? depth : fallback; }
NP_INLINE float depth_of(uint32_t packed) { return float_of((int32_t)(packed & ~0xFFu)); }
NP_INLINE int32_t distance_of(uint32_t packed) { return (int32_t)(packed & 0xFF); }

// The two returns that a pixel lies between, and how far along it lies.
typedef struct {
  float above, below, along;
} np_span;

NP_INLINE np_span span_of(uint32_t above, uint32_t below, float nearest) {
  const int32_t up = distance_of(above), down = distance_of(below);
  const int closed = max_int(up, down) < NO_RETURN;
  const np_span span = {closed ? depth_of(above) : nearest, closed ? depth_of(below) : nearest,
                        (float)up / (float)max_int(up + down, 1)};
  return span;
}

NP_INLINE uint32_t one_row_on(uint32_t packed) {
  return distance_of(packed) >= NO_RETURN - 1 ? NO_RETURN : packed + 1;
}

NP_INLINE uint32_t closer_of(uint32_t above, uint32_t below) {
  return distance_of(above) <= distance_of(below) ? above : below;
}

typedef struct {
  float planar, nearest;
  int is_valid;
} np_filled;

// A return so near above or below a pixel makes it valid, as do two that are at most `gap` apart.
typedef struct {
  int32_t above, below, gap;
} np_row_limits;

// `cost` and `depth` are of the nearest return in five columns, `stride` elements and `side` pixels
// apart, with the pixel's own in the middle.
NP_INLINE np_filled fill_pixel(uint32_t above, uint32_t below, const int32_t *cost,
                               const float *depth, int stride, int side, np_row_limits limits) {
  const int columns[] = {-1, 1, -2, 2};
  int32_t best = cost[0];
  float found = depth[0];
  NP_UNROLL
  for (int i = 0; i < 4; i++) {
    const int32_t other = cost[columns[i] * stride] + columns[i] * side * columns[i] * side;
    const float candidate = depth[columns[i] * stride];
    found = other < best ? candidate : found;
    best = min_int(other, best);
  }
  const np_span s = span_of(above, below, found);
  const int32_t up = limits.above * limits.above, down = limits.below * limits.below;
  const int32_t most = min_int(distance_of(above) <= distance_of(below) ? up : down,
                               distance_of(below) <= distance_of(above) ? down : up);
  const int is_valid = (min_int(best, max_int(cost[-stride], cost[stride])) <= most) |
                       (distance_of(above) + distance_of(below) <= limits.gap);
  const np_filled filled = {
      s.above * s.below / at_least(s.below + s.along * (s.above - s.below), 1e-9f),
      is_valid ? found : -found, is_valid};
  return filled;
}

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

// One row of each plane of the fill, with zeros to both sides.
typedef struct {
  const uint32_t *above, *below;
  const float *planar, *nearest;
} np_fill_rows;

// A pixel's eight features. `lower` is the planar row two further down.
NP_INLINE void features_of_pixel(const np_fill_rows r, const float *lower, int x, uint32_t *first,
                                 uint32_t *second) {
  const np_span s = span_of(r.above[x], r.below[x], fabsf(r.nearest[x]));
  const float here = r.planar[x], top = depth_of(r.above[x]);
  *first = contrast(s.above, s.below) | contrast(present_or(lower[x], here), here) << 8 |
           contrast(present_or(r.planar[x + 2], here), here) << 16 |
           contrast(present_or(r.planar[x + 1], here), here) << 24;
  *second = contrast(present_or(depth_of(r.above[x + 2]), top), top) |
            distance_feature(r.above[x]) << 8 | distance_feature(r.below[x]) << 16 |
            depth_feature(here) << 24;
}

// 2 to the power of code / 8, linear between whole powers.
NP_INLINE float power_of_two(int32_t code) { return float_of(bits_of(1.0f) + code * (1 << 20)); }

// Of a half-resolution pixel's codes, which lie `stride` apart.
NP_INLINE float sum_of_powers(const int8_t *codes, int64_t stride) {
  float sum = 0;
  NP_UNROLL
  for (int k = 0; k < CANDIDATES; k++) sum += power_of_two(codes[k * stride]);
  return sum;
}

// What turns the powers into weights.
NP_INLINE float weight_scale(int32_t factor, float sum) {
  return (1.0f + (float)factor / 1024.0f) / sum;
}

// Version 2 has one more candidate, the sky, whose power is fixed.
NP_INLINE float sky_power(int version) { return version < 2 ? 0.0f : 32.0f; }

// The sky's is so far below 0 that every pixel that shares in it is too. `below` is of the row
// above, so that no return is taken for sky.
NP_INLINE float confidence_of(int32_t code, float sum, float sky, uint32_t below) {
  const float odds = power_of_two(code), chance = odds / (1.0f + odds);
  return (sum < sky) & (distance_of(below) > 2) ? -4.0f : chance;
}

// `weights` end with the confidence. `over` and `under` are the planar rows VERTICAL away.
NP_INLINE void blend_pixel(const np_fill_rows r, const float *over, const float *under, int x,
                           const float weights[CANDIDATES + 1], float *depth, float *confidence) {
  const float here = r.planar[x], closest = r.nearest[x];
  const np_span s = span_of(r.above[x], r.below[x], fabsf(closest));
  float sum = weights[0] * here;
  sum += weights[1] * s.above;
  sum += weights[2] * s.below;
  sum += weights[3] * (s.above + s.along * (s.below - s.above));
  sum += weights[4] * fabsf(closest);
  sum += weights[5] * present_or(r.planar[x - NEAR_SIDE], here);
  sum += weights[6] * present_or(r.planar[x + NEAR_SIDE], here);
  sum += weights[7] * present_or(r.planar[x - FAR_SIDE], here);
  sum += weights[8] * present_or(r.planar[x + FAR_SIDE], here);
  sum += weights[9] * present_or(over[x], here);
  sum += weights[10] * present_or(under[x], here);
  // With a select, GCC would load the weights only where they count, which NEON cannot vectorise.
  const int32_t is_valid = -((closest > 0) & (weights[CANDIDATES] >= 0));
  *depth = float_of((bits_of(sum) & is_valid) | (bits_of(NAN) & ~is_valid));
  *confidence = float_of(bits_of(weights[CANDIDATES]) & is_valid);
}

// DepthNet's fill. A key holds a squared distance above a depth's code, so the least is nearest.
enum {
  CODE_BITS = 15,
  KEY_ROWS = 200,
  KEY_COLUMNS = 32,
  NO_KEY = (KEY_ROWS * KEY_ROWS + KEY_COLUMNS * KEY_COLUMNS + 1) << CODE_BITS,
};

NP_INLINE int32_t depth_code(float depth) {
  const float codes = depth * 128.0f, clipped = codes < 32767.0f ? at_least(codes, 1.0f) : 32767.0f;
  return depth > 0 ? (int32_t)(clipped + 8388608.0f - 8388608.0f) : 0;  // halves go to even
}

// Steps along a column. `*last` has the rows since the last return, above that return's code.
NP_INLINE int32_t column_key(int32_t code, int32_t *last) {
  *last = code ? code : min_int(*last + (1 << CODE_BITS), (KEY_ROWS + 1) << CODE_BITS);
  const int32_t rows = *last >> CODE_BITS;
  return rows > KEY_ROWS ? NO_KEY : *last + ((rows * rows - rows) << CODE_BITS);
}
