// How far each row is filled, for C and CUDA alike. Distances are counted in the sensor's rings.
#pragma once

#include "pixels.h"
#include "types.h"

enum { PATTERN_COLUMNS = 64, RING = 1 << 16, RINGS_BRIDGED = 2 };

NP_INLINE int pattern_column(int sample, int columns) {
  return (2 * sample + 1) * columns / (2 * PATTERN_COLUMNS);
}

// The gap between a return so far above one row and one so far below the next, or NO_RETURN.
NP_INLINE uint8_t gap_between(int up, int down, int least) {
  const int span = up + down + 1;
  return (uint8_t)(span >= min_int(least, 3) ? min_int(span, NO_RETURN) : NO_RETURN);
}

NP_INLINE int gaps_under(const uint8_t gaps[PATTERN_COLUMNS], uint8_t limit) {
  uint8_t count = 0;
  for (int i = 0; i < PATTERN_COLUMNS; i++) count += gaps[i] < limit;
  return count;
}

// 0 for a row with under two gaps.
NP_INLINE int median_gap(const uint8_t gaps[PATTERN_COLUMNS], int least) {
  const int count = gaps_under(gaps, NO_RETURN);
  if (count < 2) return 0;
  int median = 0;
  for (int bit = 128; bit; bit /= 2) {
    median += gaps_under(gaps, (uint8_t)(median + bit)) <= count / 2 ? bit : 0;
  }
  return max_int(median, least);
}

// Turns each row's gap into its place among the rings. A row with none takes that of the row above.
NP_INLINE void place_rows(int32_t *places, int rows, int least) {
  int gap = least;
  for (int y = rows - 1; y >= 0; y--) gap = places[y] ? places[y] : gap;
  for (int y = 0, place = 0; y < rows; y++, place += RING / gap) {
    gap = places[y] ? places[y] : gap;
    places[y] = place;
  }
}

NP_INLINE int rows_before(const int32_t *places, int rows, int32_t place) {
  int first = 0;
  for (int left = rows; left > 1; left -= left / 2) {
    first += places[first + left / 2] < place ? left / 2 : 0;
  }
  return first + (places[first] < place);
}

NP_INLINE np_row_limits even_limits(int support, int max_gap) {
  const np_row_limits limits = {support, support, max_gap};
  return limits;
}

NP_INLINE np_row_limits pattern_limits(const int32_t *places, int rows, int y, int support,
                                       int max_gap) {
  const int above = y - rows_before(places, rows, places[y] - RING);
  const int below = rows_before(places, rows, places[y] + RING + 1) - 1 - y;
  const int gap = rows_before(places, rows, places[y] + RINGS_BRIDGED * RING + 1) - 1 -
                  rows_before(places, rows, places[y] - RINGS_BRIDGED * RING);
  const np_row_limits limits = {min_int(max_int(above, support), max_gap),
                                min_int(max_int(below, support), max_gap), min_int(gap, max_gap)};
  return limits;
}

// How far outside the rows that hold returns this row lies, if it can have a valid pixel.
NP_INLINE int beyond_returns(np_row_limits limits, int y, int first_row, int end_row) {
  const int outside = max_int(first_row - y, y - (end_row - 1));
  return outside <= max_int(limits.above, limits.below) ? outside : 0;
}
