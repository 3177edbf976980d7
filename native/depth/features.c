// The network's input: eight bytes for every second pixel, in 2x2 blocks.
#include "frame.h"

// Two words a pixel, kept apart so that the loop vectorises.
static void features_of_row(const np_frame *f, int band, int y, uint32_t *restrict first,
                            uint32_t *restrict second) {
  const np_fill_rows rows = fill_rows(f, band, y);
  const float *lower = y + 2 < f->rows ? planar_row(f, band, y + 2) : rows.planar;
  const int count = (f->columns / 2 + 15) & ~15;  // into the margin, for whole vectors
#pragma GCC ivdep
  for (int i = 0; i < count; i++) features_of_pixel(rows, lower, 2 * i, first + i, second + i);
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
