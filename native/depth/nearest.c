// DepthNet's input: the depth of each pixel's nearest return, and the returns themselves.
#include "frame.h"

void NP_PIXELS(np_nearest)(const float *sparse, int width, int height, int32_t *scratch,
                           int16_t *codes) {
  int32_t *restrict last = scratch, *restrict row = last + width + KEY_COLUMNS;
  int32_t *restrict keys = row + width + KEY_COLUMNS;
  for (int x = 0; x < width; x++) last[x] = KEY_ROWS << CODE_BITS;
  for (int64_t at = 0; at < (int64_t)width * height; at += width) {
    for (int x = 0; x < width; x++) keys[at + x] = column_key(depth_code(sparse[at + x]), last + x);
  }
  for (int x = 0; x < width; x++) last[x] = KEY_ROWS << CODE_BITS;
  for (int x = 0; x < KEY_COLUMNS; x++) row[-1 - x] = row[width + x] = NO_KEY;
  for (int64_t at = (int64_t)width * (height - 1); at >= 0; at -= width) {
    int32_t *best = keys + at;
    for (int x = 0; x < width; x++) {
      row[x] = best[x] = min_int(best[x], column_key(depth_code(sparse[at + x]), last + x));
    }
    for (int dx = 1; dx <= KEY_COLUMNS; dx++) {
      for (int x = 0; x < width; x++) {
        best[x] = min_int(best[x], min_int(row[x - dx], row[x + dx]) + (dx * dx << CODE_BITS));
      }
    }
    for (int x = 0; x < width; x++) {
      codes[2 * (at + x)] = (int16_t)(best[x] & ((1 << CODE_BITS) - 1));
      codes[2 * (at + x) + 1] = (int16_t)depth_code(sparse[at + x]);
    }
  }
}
