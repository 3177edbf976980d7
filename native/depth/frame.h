// The working memory of one image size, and the per-pixel arithmetic that its stages share.
#pragma once

#include <string.h>

#include "isa.h"

enum {
  NO_RETURN = 255,  // as a packed return: depth 0, at the largest distance
  MAX_REACH = 32,
  MARGIN = 32,
  TILE_SHIFT = 3,
  FEATURES = 8,
  CANDIDATES = 11,
  HEAD_CHANNELS = 4 * (CANDIDATES + 2),
  VERTICAL = 12,  // rows to the farthest candidates
};

// Only `below` is stored whole. Each band works the rest of the fill out as it moves down, into
// rings of rows that stay in the cache: twice the arithmetic costs less than the memory traffic.
enum {
  SHORT_RING = VERTICAL + 2,
  LONG_RING = 2 * VERTICAL + 2,
  RING_ROWS = 2 * SHORT_RING + LONG_RING,
  SCRATCH_ROWS = 40,
};

typedef struct {
  uint16_t x, y;
  float depth;
} np_return;

struct np_frame {
  int width, height, bands;
  int columns, rows;  // the size rounded up to a multiple of 4
  int64_t pitch;      // elements a row, with a zeroed margin on both sides
  // A packed return is its depth, with the low byte replaced by how many rows away it is.
  uint32_t *below;
  float *band_rows;  // for each band, its rings and then its scratch rows
  float *tile_nearest;
  np_return *returns;  // row by row
  int count, reach, ring_gap, support, max_gap;
  void *memory;
};

void np_list_returns(np_frame *frame, const float *sparse);
void np_measure_spacing(np_frame *frame, const float *sparse);
void np_drop_hidden(np_frame *frame, const float epipole[3], float *sparse);

// Starts a band's fill at row `y`. It and each row after it must then be carried, in turn.
void NP_PIXELS(np_start_fill)(const np_frame *frame, int band, int y);
// Works out `above` for row `y`.
void NP_PIXELS(np_carry_row)(const np_frame *frame, int band, int y);
// Works out `planar` and `nearest` for a carried row. Returns whether any of its pixels is valid.
int NP_PIXELS(np_fill_row)(const np_frame *frame, int band, int y);

NP_INLINE float *scratch_row(const np_frame *frame, int band, int row) {
  return frame->band_rows + (band * (RING_ROWS + SCRATCH_ROWS) + RING_ROWS + row) * frame->pitch;
}

NP_INLINE uint32_t *above_row(const np_frame *frame, int band, int y) {
  return (uint32_t *)scratch_row(frame, band, (y + SHORT_RING) % SHORT_RING - RING_ROWS);
}

// Negative where the pixel is too far from any return.
NP_INLINE float *nearest_row(const np_frame *frame, int band, int y) {
  return scratch_row(frame, band, SHORT_RING + y % SHORT_RING - RING_ROWS);
}

NP_INLINE float *planar_row(const np_frame *frame, int band, int y) {
  return scratch_row(frame, band, y % LONG_RING - LONG_RING);
}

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
  return (np_span){closed ? depth_of(above) : nearest, closed ? depth_of(below) : nearest,
                   (float)up / (float)max_int(up + down, 1)};
}
