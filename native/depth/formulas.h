// The arithmetic of the fill, the features and the blend, for C's vectors and CUDA's threads alike.
#pragma once

#include "pixels.h"
#include "vectors.h"

NP_INLINE floats present_or(floats depth, floats fallback) {
  return pick(as_ints(depth) == 0, fallback, depth);
}

NP_INLINE floats depth_of(ints packed) { return as_floats(packed & ~0xFF); }
NP_INLINE ints rows_to(ints packed) { return packed & 0xFF; }

NP_INLINE ints one_row_on(ints packed) {
  return pick_ints(rows_to(packed) > NO_RETURN - 2, all_ints(NO_RETURN), packed + 1);
}

NP_INLINE ints closer_of(ints above, ints below) {
  return pick_ints(rows_to(above) > rows_to(below), below, above);
}

// The two depths that a pixel lies between, and how far along it lies.
typedef struct {
  floats above, below, along;
} np_span;

// Of a pixel that has a return on both sides.
NP_INLINE np_span closed_span(ints above, ints below) {
  const ints gap = most(rows_to(above) + rows_to(below), all_ints(1));
  const np_span span = {depth_of(above), depth_of(below),
                        to_floats(rows_to(above)) / to_floats(gap)};
  return span;
}

NP_INLINE ints is_open(ints above, ints below) {
  return most(rows_to(above), rows_to(below)) == NO_RETURN;
}

NP_INLINE np_span span_of(ints above, ints below, floats nearest) {
  const np_span closed = closed_span(above, below);
  const np_span span = {pick(is_open(above, below), nearest, closed.above),
                        pick(is_open(above, below), nearest, closed.below), closed.along};
  return span;
}

NP_INLINE floats planar_of(np_span s) {
  return s.above * s.below / larger(s.below + s.along * (s.above - s.below), all_floats(1e-9f));
}

typedef struct {
  floats depth;
  ints cost;  // the squared distance, but only the vertical one with returns to both sides
} np_nearest_return;

// `closer` is the nearest return in five columns `side` pixels apart, the pixel's own in the
// middle.
NP_INLINE np_nearest_return nearest_of(const ints closer[5], int side) {
  const int columns[] = {-1, 1, -2, 2};
  ints found = closer[2], best = squared_byte(rows_to(found));
  NP_UNROLL
  for (int i = 0; i < 4; i++) {
    const ints other = closer[2 + columns[i]];
    const ints cost = squared_byte(rows_to(other)) + columns[i] * side * columns[i] * side;
    found = pick_ints(cost < best, other, found);
    best = least(cost, best);
  }
  const ints beside = most(squared_byte(rows_to(closer[1])), squared_byte(rows_to(closer[3])));
  const np_nearest_return nearest = {depth_of(found), least(best, beside)};
  return nearest;
}

NP_INLINE ints is_supported(ints above, ints below, ints cost, np_row_limits limits) {
  const ints up = all_ints(limits.above * limits.above),
             down = all_ints(limits.below * limits.below);
  const ints limit = least(pick_ints(rows_to(above) > rows_to(below), down, up),
                           pick_ints(rows_to(below) > rows_to(above), up, down));
  return (cost <= limit) | (rows_to(above) + rows_to(below) <= limits.gap);
}

// A float's bits are a piecewise-linear logarithm, here with 16 steps an octave.
NP_INLINE ints log_steps(floats value) { return (as_ints(value) - bits_of(1.0f)) >> 19; }

NP_INLINE ints contrast_size(floats a, floats b) {
  return log_steps(1.0f + 250.0f * (magnitude(a - b) / larger(a + b, all_floats(1e-9f))));
}

NP_INLINE ints contrast(floats a, floats b) { return negated_if(a < b, contrast_size(a, b)); }
NP_INLINE ints distance_feature(ints packed) {
  return log_steps(to_floats(rows_to(packed) + 1)) - 1;
}

// Where a pixel lies in the planes of the fill, which have no returns to both sides.
typedef struct {
  const int32_t *above, *below;
  const float *planar;
  int64_t next, pair;  // elements to the pixel on its right, and to the one after that
} np_place;

NP_INLINE int64_t beside(np_place p, const int dx) {
  return (dx & 1) * p.next + (dx >> 1) * p.pair;
}

NP_INLINE floats planar_beside(np_place p, const int dx) {
  return present_or(floats_at(p.planar + beside(p, dx)), floats_at(p.planar));
}

typedef struct {
  ints words[2], is_rough;
} np_pixel_features;

// The eight features. `step` is the span's contrast, and `lower` the planar depth two rows down.
NP_INLINE np_pixel_features features_of(np_place p, ints step, floats lower) {
  const floats here = floats_at(p.planar), top = depth_of(ints_at(p.above));
  const floats right = planar_beside(p, 2);
  const ints across = contrast_size(right, here);
  const ints up = distance_feature(ints_at(p.above)), down = distance_feature(ints_at(p.below));
  const ints depth = least(most(log_steps(here) - 48, all_ints(INT8_MIN)), all_ints(INT8_MAX));
  // The farther a ring is, the more can hide before it.
  const ints slack = most(most(up, down) - FLAT_DISTANCE, all_ints(0));
  const np_pixel_features features = {
      {(step & 0xFF) | (contrast(present_or(lower, here), here) & 0xFF) << 8 |
           (negated_if(right < here, across) & 0xFF) << 16 |
           shifted_up(contrast(planar_beside(p, 1), here), 24),
       (contrast(present_or(depth_of(ints_at(p.above + beside(p, 2))), top), top) & 0xFF) |
           (up & 0xFF) << 8 | (down & 0xFF) << 16 | shifted_up(depth, 24)},
      (most(step - FLAT_RISE, most(-FLAT_FALL - step, across - FLAT_ACROSS)) + (slack >> 1) > 0)};
  return features;
}

// 2 to the power of code / 8, linear between whole powers. Codes come times 2**24.
NP_INLINE floats power_of_two(ints code) { return as_floats((code >> 4) + bits_of(1.0f)); }

// Version 2 has one more candidate, the sky, whose power is fixed.
NP_INLINE float sky_power(int version) { return version < 2 ? 0.0f : 32.0f; }

// A half-resolution pixel's weights, then its confidence. The sky's is so far below 0 that every
// pixel that shares in it is too. `below` is of the row above, so that no return is taken for sky.
NP_INLINE void weights_of(const ints codes[OUTPUTS], float sky, ints below, floats *weights) {
  floats sum = weights[0] = power_of_two(codes[0]);
  NP_UNROLL
  for (int k = 1; k < CANDIDATES; k++) sum += weights[k] = power_of_two(codes[k]);
  const floats scale = (1.0f + to_floats(codes[FACTOR] >> 24) / 1024.0f) / sum;
  NP_UNROLL
  for (int k = 0; k < CANDIDATES; k++) weights[k] *= scale;
  const floats odds = power_of_two(codes[CONFIDENCE]);
  weights[CANDIDATES] =
      pick((sum < sky) & (rows_to(below) > 2), all_floats(-4.0f), odds / (1.0f + odds));
}

// The depths that the network chooses among. `over` and `under` are VERTICAL rows away.
NP_INLINE floats candidate(const int k, np_place p, np_span s, floats nearest, const float *over,
                           const float *under) {
  switch (k) {
    case 0:
      return floats_at(p.planar);
    case 1:
      return s.above;
    case 2:
      return s.below;
    case 3:
      return s.above + s.along * (s.below - s.above);
    case 4:
      return nearest;
    case 5:
      return planar_beside(p, -NEAR_SIDE);
    case 6:
      return planar_beside(p, NEAR_SIDE);
    case 7:
      return planar_beside(p, -FAR_SIDE);
    case 8:
      return planar_beside(p, FAR_SIDE);
    default:
      return present_or(floats_at(k == 9 ? over : under), floats_at(p.planar));
  }
}

typedef struct {
  floats depth, confidence;
} np_result;

NP_INLINE np_result result_of(ints is_filled, floats depth, floats confidence) {
  const ints is_valid = is_filled & (confidence >= 0.0f);
  const np_result result = {pick(is_valid, depth, all_floats(NAN)),
                            as_floats(zero_unless(is_valid, as_ints(confidence)))};
  return result;
}
