// What the features and the blend share: each band's way down the fill.
#pragma once

#include "frame.h"
// After what defines NP_INLINE.
#include "formulas.h"

// Starts a band's fill at row `y`. It and each row after it must then be carried, in turn.
void NP_PIXELS(np_start_fill)(const np_frame *frame, int band, int y);
// Works out `above` for row `y`.
void NP_PIXELS(np_carry_row)(const np_frame *frame, int band, int y);

NP_INLINE np_place row_start(const np_frame *f, int band, int y) {
  return (np_place){above_row(f, band, y), f->below + y * f->pitch, planar_row(f, band, y), f->half,
                    1};
}

// From a row's start to the i-th of its even columns, or of its odd ones.
NP_INLINE np_place place_in(np_place row, const int is_odd, int64_t i) {
  const int64_t at = is_odd * row.next + i;
  return (np_place){row.above + at, row.below + at, row.planar + at,
                    is_odd ? 1 - row.next : row.next, 1};
}

NP_INLINE np_nearest_return nearest_at(np_place p, int reach) {
  ints closer[5];
  NP_UNROLL
  for (int i = 0; i < 5; i++) {
    closer[i] = closer_of(ints_at(p.above + (i - 2) * reach), ints_at(p.below + (i - 2) * reach));
  }
  return nearest_of(closer, 2 * reach);
}

enum { TILE_VECTORS = TILE_COLUMNS / LANES };

// The even columns come first.
NP_INLINE np_place place_in_tile(np_place row, int tile, const int v) {
  return place_in(row, v * LANES / HALF_TILE, tile * HALF_TILE + v * LANES % HALF_TILE);
}

// Works out `planar` for one row of a tile, in straight code whose divisions overlap. Most pixels
// have a return above and one below, and then need no search for the nearest.
NP_INLINE void fill_tile(np_place row, int tile, int reach, np_span spans[TILE_VECTORS]) {
  ints longest = all_ints(0);
  NP_UNROLL
  for (int v = 0; v < TILE_VECTORS; v++) {
    const np_place p = place_in_tile(row, tile, v);
    const ints above = ints_at(p.above), below = ints_at(p.below);
    longest = most(longest, rows_to(above) + rows_to(below));
    spans[v] = closed_span(above, below);
  }
  if (__builtin_expect(in_any_lane(longest >= NO_RETURN), 0)) {
    NP_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
      const np_place p = place_in_tile(row, tile, v);
      spans[v] = span_of(ints_at(p.above), ints_at(p.below), nearest_at(p, reach).depth);
    }
  }
  floats planar[TILE_VECTORS];
  NP_UNROLL
  for (int v = 0; v < TILE_VECTORS; v++) planar[v] = planar_of(spans[v]);
  NP_UNROLL
  for (int v = 0; v < TILE_VECTORS; v++) *(floats *)place_in_tile(row, tile, v).planar = planar[v];
}

// Loops that are bound by arithmetic fetch `below` for the carrying, which is bound by memory.
NP_INLINE const int32_t *below_soon(const np_frame *f, int y) {
  return f->below + min_int(y + 2, f->rows) * f->pitch;
}

NP_INLINE void fetch_tile(const np_frame *f, const int32_t *row, int tile) {
  fetch_soon(row + tile % 2u * f->half + tile / 2u * TILE_COLUMNS);
}

// Tiles may reach past the last column, where there has to be no depth.
NP_INLINE void end_planar_row(const np_frame *f, float *planar) {
  for (int is_odd = 0; is_odd < 2; is_odd++) {
    memset(planar + is_odd * f->half + f->columns / 2, 0, HALF_TILE * sizeof *planar);
  }
}
