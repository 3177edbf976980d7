// The working memory of one image size.
#pragma once

#include "isa.h"
#include "pixels.h"
#include "pool.h"

// A row of a plane is two halves: its even columns, then its odd ones. So the features and the
// weights, which belong to even columns, need no shuffles. Each half has a margin on both sides.
enum { MARGIN = 2 * MAX_REACH + 16, HALF_TILE = TILE_COLUMNS / 2 };

// Only `below` is stored whole. Each band works the rest of the fill out as it moves down, into
// rings of rows that stay in the cache: twice the arithmetic costs less than the memory traffic.
enum {
  ABOVE_ROWS = VERTICAL + 2,
  PLANAR_ROWS = 2 * VERTICAL + 2,
  SCRATCH_ROWS = 31,  // The last stays unused, for the margin of the next band.
  BAND_ROWS = ABOVE_ROWS + PLANAR_ROWS + SCRATCH_ROWS,
};

// No pixel of an empty tile is valid, a flat one takes the fill, and a rough one the network.
enum { EMPTY, FLAT, ROUGH };

typedef struct {
  uint16_t x, y;
  float depth;
} np_return;

struct np_frame {
  int width, height, bands;
  int columns, rows;    // the size rounded up to a multiple of 4
  int tiles;            // in a row
  int64_t half, pitch;  // elements
  // A packed return is its depth, with the low byte replaced by how many rows away it is.
  int32_t *below;
  float *band_rows;     // for each band, its rings and then its scratch rows
  uint64_t *marks;      // a bit for each pixel that the last projection gave a return
  np_return *returns;   // row by row
  int32_t *row_starts;  // among them
  int32_t *places;      // of each row among the rings
  np_row_limits *limits;
  // For each tile: a bit for each even column that is rough; whether it may have a valid pixel;
  // and its kind.
  uint8_t *rough, *reached, *kinds;
  int count, reach, ring_gap, support, max_gap, version;
  int below_from;  // the rows of `below` above it are stale
  np_rows head,
      featured;  // of cells: those with valid pixels, and those with features of their own
};

// From `marks`, if they are those of `sparse`.
void np_list_returns(np_frame *frame, const float *sparse, int is_marked);
void np_measure_spacing(np_frame *frame, const float *sparse);
void np_drop_hidden(const np_isa *isa, np_pool *pool, np_frame *frame, const float epipole[3],
                    float *sparse, int erases_all);
// Sets `limits` from `below`, and widens `support` to the farthest row that can be valid.
void np_limit_rows(np_pool *pool, np_frame *frame);
// Sets `kinds`, once the features are made.
void np_sort_tiles(np_frame *frame);
// The first row of cells of a band's share of the blend.
int np_blend_start(const np_frame *frame, int band);

NP_INLINE uint8_t *tile_row(const np_frame *frame, uint8_t *map, int cell_row) {
  return map + (cell_row + 1) * (frame->tiles + 2) + 1;  // There are zeros all round.
}

NP_INLINE float *band_row(const np_frame *frame, int band, int row) {
  return frame->band_rows + (band * BAND_ROWS + row) * frame->pitch;
}

NP_INLINE int32_t *above_row(const np_frame *frame, int band, int y) {
  return (int32_t *)band_row(frame, band, (y + ABOVE_ROWS) % ABOVE_ROWS);
}

NP_INLINE float *planar_row(const np_frame *frame, int band, int y) {
  return band_row(frame, band, ABOVE_ROWS + y % PLANAR_ROWS);
}

NP_INLINE float *scratch_row(const np_frame *frame, int band, int row) {
  return band_row(frame, band, ABOVE_ROWS + PLANAR_ROWS + row);
}

NP_INLINE int64_t in_row(const np_frame *frame, int x) { return (x & 1) * frame->half + (x >> 1); }
