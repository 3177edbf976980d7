// Depth to points, without those that are unsure or lie on a jump in depth.
#include "frame.h"

enum { CHUNK = 512 };

NP_INLINE int is_kept(const np_cloud_settings *s, const float *here, int left, int right, int up,
                      int down, float confidence) {
  const float z = *here, jump = s->max_jump * z;
  return (z > 0) & (confidence >= s->min_confidence) &
         !((fabsf(here[left] - z) > jump) | (fabsf(here[right] - z) > jump) |
           (fabsf(here[up] - z) > jump) | (fabsf(here[down] - z) > jump));
}

// Tests pixels apart from writing them, so that the tests vectorise. Returns whether any passes.
static int mark(const np_cloud_settings s, const float *depth, const float *confidence, int y,
                int start, int count, int32_t *restrict kept) {
  const int up = y > 0 ? -s.width : 0, down = y + 1 < s.height ? s.width : 0;
  const int first = start == 0, end = count - (start + count == s.width);
  int any = 0;
  for (int i = first; i < end; i++)
    any |= kept[i] = is_kept(&s, depth + i, -1, 1, up, down, confidence[i]);
  if (first) any |= kept[0] = is_kept(&s, depth, 0, s.width > 1, up, down, confidence[0]);
  if (end < count && end >= first) {
    any |= kept[end] = is_kept(&s, depth + end, -1, 0, up, down, confidence[end]);
  }
  return any;
}

int64_t np_cloud(const np_cloud_settings *settings, const float *rays, const float *depth,
                 const float *confidence, float *points) {
  const np_cloud_settings s = *settings;
  quad columns[4];
  for (int i = 0; i < 4; i++) columns[i] = (quad){s.matrix[i], s.matrix[4 + i], s.matrix[8 + i], 0};
  float *restrict out = points;
  for (int y = 0; y < s.height; y += s.step) {
    for (int start = 0; start < s.width; start += CHUNK) {
      const int64_t row = (int64_t)y * s.width;
      const int end = min_int(start + CHUNK, s.width);
      int32_t kept[CHUNK];
      if (!mark(s, depth + row + start, confidence + row + start, y, start, end - start, kept))
        continue;
      for (int x = (start + s.step - 1) / s.step * s.step; x < end; x += s.step) {
        const float z = depth[row + x], *ray = rays + 2 * (row + x);
        *(quad *)out =
            columns[0] * (ray[0] * z) + columns[1] * (ray[1] * z) + columns[2] * z + columns[3];
        out[3] = confidence[row + x];
        out += 4 * (kept[x - start] & !isnan(ray[0]));  // without a branch to mispredict
      }
    }
  }
  return (out - points) / 4;
}
