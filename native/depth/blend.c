// The network's output to depth and confidence: a weighted sum of candidates from the fill.
#include "frame.h"

enum { PLANES = CANDIDATES + 1 };  // the weights with the factor in them, then the confidence
// Where each kind of row starts in a band's scratch memory.
enum { WORDS = 0, SCALE = WORDS + OUTPUTS, SURE = SCALE + 1, FULL = SURE + 1 };
_Static_assert(FULL + 2 * PLANES <= SCRATCH_ROWS, "the scratch memory is too small");

typedef uint16_t __attribute__((may_alias)) byte_pair;

// Gathers the codes of one half-resolution row, one output to a scratch row.
static void gather(const np_frame *f, int band, const int8_t *head, int half_row) {
  const int blocks = f->columns / 4;
  const int8_t *in = head + (int64_t)(half_row / 2) * blocks * HEAD_CHANNELS + half_row % 2 * 2;
  byte_pair *restrict out = (byte_pair *)scratch_row(f, band, WORDS);
  const int64_t pairs_a_row = 2 * f->pitch;
  for (int x = 0; x < blocks; x++, in += HEAD_CHANNELS) {
    NP_UNROLL
    for (int k = 0; k < OUTPUTS; k++) memcpy(&out[k * pairs_a_row + x], in + 4 * k, 2);
  }
}

// Turns one half-resolution row of the head into full-width rows of weights and confidence.
static void decode(const np_frame *f, int band, const int8_t *head, int half_row, float *full) {
  gather(f, band, head, half_row);
  const int count = f->columns / 2;
  const int64_t pitch = f->pitch, code_pitch = pitch * sizeof(float);
  int8_t *restrict codes = (int8_t *)scratch_row(f, band, WORDS);
  float *restrict scale = scratch_row(f, band, SCALE), *restrict sure = scratch_row(f, band, SURE);
  const uint32_t *restrict below = f->below + max_int(2 * half_row - 1, 0) * pitch;
  const float sky = sky_power(f->version);
#pragma GCC ivdep
  for (int x = 0; x < count; x++) {
    const float sum = sum_of_powers(codes + x, code_pitch);
    scale[x] = weight_scale(codes[FACTOR * code_pitch + x], sum);
    sure[x] = confidence_of(codes[CONFIDENCE * code_pitch + x], sum, sky, below[2 * x]);
  }
  scale[count] = scale[count - 1];
  sure[count] = sure[count - 1];
  for (int k = 0; k < CANDIDATES; k++, codes += code_pitch, full += pitch) {
    codes[count] = codes[count - 1];
#pragma GCC ivdep
    for (int x = 0; x < count; x++) {
      const float weight = power_of_two(codes[x]) * scale[x];
      full[2 * x] = weight;
      full[2 * x + 1] = 0.5f * (weight + power_of_two(codes[x + 1]) * scale[x + 1]);
    }
  }
#pragma GCC ivdep
  for (int x = 0; x < count; x++) {
    full[2 * x] = sure[x];
    full[2 * x + 1] = 0.5f * (sure[x] + sure[x + 1]);
  }
}

// Weights come from `upper` alone, or from halfway between it and `lower`.
NP_INLINE void blend_row(const np_frame *f, int band, int y, const float *upper, const float *lower,
                         const int halfway, float *restrict depth, float *restrict confidence) {
  const int64_t pitch = f->pitch;
  const int width = f->width;
  const np_fill_rows rows = fill_rows(f, band, y);
  const float *over = y >= VERTICAL ? planar_row(f, band, y - VERTICAL) : rows.planar;
  const float *under = y + VERTICAL < f->rows ? planar_row(f, band, y + VERTICAL) : rows.planar;
#pragma GCC ivdep
  for (int x = 0; x < width; x++) {
    float weights[PLANES];
    NP_UNROLL
    for (int k = 0; k < PLANES; k++) {
      const int64_t at = k * pitch + x;
      weights[k] = halfway ? 0.5f * (upper[at] + lower[at]) : upper[at];
    }
    blend_pixel(rows, over, under, x, weights, depth + x, confidence + x);
  }
}

static void blank_row(int width, float *restrict depth, float *restrict confidence) {
  for (int x = 0; x < width; x++) depth[x] = NAN, confidence[x] = 0;
}

void NP_PIXELS(np_blend)(const np_frame *f, int band, int first, int last, const int8_t *head,
                         float *depth, float *confidence) {
  float *const weights[2] = {scratch_row(f, band, FULL), scratch_row(f, band, FULL + PLANES)};
  int any_valid[SHORT_RING], filled = max_int(4 * first - VERTICAL, 0), decoded = -1;
  NP_PIXELS(np_start_fill)(f, band, filled);
  for (int y = 4 * first; y < min_int(4 * last, f->height); y++) {
    for (; filled <= min_int(y + VERTICAL, f->rows - 1); filled++) {
      NP_PIXELS(np_carry_row)(f, band, filled);
      any_valid[filled % SHORT_RING] = NP_PIXELS(np_fill_row)(f, band, filled);
    }
    const int64_t at = (int64_t)y * f->width;
    if (!any_valid[y % SHORT_RING]) {
      blank_row(f->width, depth + at, confidence + at);
      continue;
    }
    const int upper = y / 2, lower = min_int((y + 1) / 2, f->rows / 2 - 1);
    for (decoded = max_int(decoded, upper - 1); decoded < lower;) {
      decoded++;
      decode(f, band, head, decoded, weights[decoded % 2]);
    }
    if (y % 2) {
      blend_row(f, band, y, weights[upper % 2], weights[lower % 2], 1, depth + at, confidence + at);
    } else {
      blend_row(f, band, y, weights[upper % 2], NULL, 0, depth + at, confidence + at);
    }
  }
}
