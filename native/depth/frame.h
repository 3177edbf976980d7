// The working memory of one image size.
#pragma once

#include "isa.h"
#include "pixels.h"
#include "pool.h"

enum { MARGIN = 32, TILE_SHIFT = 3 };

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
  int *band_counts;
  int32_t *places;  // of each row among the rings
  np_row_limits *limits;
  int count, reach, ring_gap, support, max_gap, version;
  void *memory;
};

void np_list_returns(np_pool *pool, np_frame *frame, const float *sparse);
void np_measure_spacing(np_frame *frame, const float *sparse);
void np_drop_hidden(np_pool *pool, np_frame *frame, const float epipole[3], float *sparse);
// Sets `limits` from `below`, and widens `support` to the farthest row that can be valid.
void np_limit_rows(np_frame *frame);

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

NP_INLINE np_fill_rows fill_rows(const np_frame *f, int band, int y) {
  return (np_fill_rows){above_row(f, band, y), f->below + y * f->pitch, planar_row(f, band, y),
                        nearest_row(f, band, y)};
}
