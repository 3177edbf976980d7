// Depth to points, without those that are unsure or lie on a jump in depth.
#include "frame.h"
#include "vectors.h"

// What one vector of pixels reads.
typedef struct {
  const float *depth, *left, *right, *up, *down, *confidence, *rays;
} sources;

// Returns the end of the points.
NP_INLINE float *add_points(const np_cloud_settings *s, sources in, ints is_wanted, float *out) {
  const floats z = floats_at(in.depth), confidence = floats_at(in.confidence),
               jump = s->max_jump * z;
  is_wanted &= (z > 0.0f) & (confidence >= s->min_confidence);
  if (!in_any_lane(is_wanted)) return out;
  ints ray[2], pairs[2][2], points[4];
  deinterleave(ints_at(in.rays), ints_at(in.rays + LANES), ray);
  const ints is_smeared =
      (magnitude(floats_at(in.left) - z) > jump) | (magnitude(floats_at(in.right) - z) > jump) |
      (magnitude(floats_at(in.up) - z) > jump) | (magnitude(floats_at(in.down) - z) > jump);
  const int kept = lane_bits(is_wanted & ~is_smeared & (as_floats(ray[0]) == as_floats(ray[0])));
  const floats x = as_floats(ray[0]) * z, y = as_floats(ray[1]) * z;
  ints axes[3];
  NP_UNROLL
  for (int i = 0; i < 3; i++) {
    const float *m = s->matrix + 4 * i;
    axes[i] = as_ints(m[0] * x + m[1] * y + m[2] * z + m[3]);
  }
  interleave(axes[0], axes[2], pairs[0]);
  interleave(axes[1], as_ints(confidence), pairs[1]);
  interleave(pairs[0][0], pairs[1][0], points);
  interleave(pairs[0][1], pairs[1][1], points + 2);
  if (kept == (1 << LANES) - 1) {
    NP_UNROLL
    for (int i = 0; i < 4; i++) ((ints *)out)[i] = points[i];
    return out + 4 * LANES;
  }
  const ints copy[4] = {points[0], points[1], points[2], points[3]};
  for (int bits = kept; bits; bits &= bits - 1, out += 4) {
    memcpy(out, (const int32_t *)copy + 4 * __builtin_ctz(bits), 4 * sizeof *out);
  }
  return out;
}

NP_INLINE sources sources_at(sources row, int x) {
  return (sources){row.depth + x, row.depth + x - (x > 0), row.depth + x + 1, row.up + x,
                   row.down + x,  row.confidence + x,      row.rays + 2 * x};
}

// At the image's sides, a pixel stands in for its missing neighbour.
static __attribute__((noinline)) float *add_edge_points(const np_cloud_settings *s,
                                                        const sources *row, int x, float *out) {
  const sources in = sources_at(*row, x);
  float copies[6][LANES] = {0}, rays[2 * LANES] = {0};
  for (int i = 0; i < min_int(LANES, s->width - x); i++) {
    if ((x + i) % s->step) continue;
    const float values[6] = {
        in.depth[i], in.depth[i - (x + i > 0)], in.depth[i + (x + i + 1 < s->width)], in.up[i],
        in.down[i],  in.confidence[i]};
    for (int k = 0; k < 6; k++) copies[k][i] = values[k];
    memcpy(rays + 2 * i, in.rays + 2 * i, 2 * sizeof *rays);
  }
  return add_points(
      s, (sources){copies[0], copies[1], copies[2], copies[3], copies[4], copies[5], rays},
      all_ints(-1), out);
}

// From the second vector of a row up to column `end`.
static __attribute__((noinline)) float *add_inner_points(const np_cloud_settings *settings,
                                                         const sources *given, int end,
                                                         float *out) {
  const np_cloud_settings s = *settings;
  const sources row = *given;
  const ints advance = all_ints(LANES % s.step), step = all_ints(s.step);
  ints phases = (lane_numbers() + LANES) % step;  // each column, modulo the step
  for (int x = LANES; x < end; x += LANES) {
    out = add_points(&s, sources_at(row, x), phases == 0, out);
    phases += advance;
    phases -= zero_unless(phases >= step, step);
  }
  return out;
}

int64_t NP_PIXELS(np_cloud)(const np_cloud_settings *s, const float *rays, const float *depth,
                            const float *confidence, float *points) {
  const int last = (s->width - 1) & -LANES;
  float *out = points;
  for (int y = 0; y < s->height; y += s->step) {
    const int64_t at = (int64_t)y * s->width;
    const sources row = {.depth = depth + at,
                         .up = depth + at - (y > 0) * s->width,
                         .down = depth + at + (y + 1 < s->height) * s->width,
                         .confidence = confidence + at,
                         .rays = rays + 2 * at};
    out = add_inner_points(s, &row, last, add_edge_points(s, &row, 0, out));
    if (last) out = add_edge_points(s, &row, last, out);
  }
  return (out - points) / 4;
}
