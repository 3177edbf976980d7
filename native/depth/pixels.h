// The constants of the depth stages and the arithmetic of single pixels, for C and CUDA alike.
#pragma once

#include <math.h>
#include <string.h>

#include "types.h"

enum {
  NO_RETURN = 255,  // as a packed return: depth 0, at the largest distance
  MAX_REACH = 32,
  FEATURES = 8,
  CANDIDATES = 11,
  FACTOR = CANDIDATES,  // the head's outputs after the candidates' logits
  CONFIDENCE = CANDIDATES + 1,
  OUTPUTS = CANDIDATES + 2,
  HEAD_CHANNELS = 4 * OUTPUTS,
  NEAR_SIDE = 3,
  FAR_SIDE = 10,
  VERTICAL = 12,  // rows to the farthest candidates
  // As depth/completion/reference/tiles.py.
  TILE_COLUMNS = 16,
  FLAT_RISE = 64,
  FLAT_FALL = 52,
  FLAT_ACROSS = 44,
  FLAT_DISTANCE = 32,
  FEATURE_MARGIN = 2,
};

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
NP_INLINE int32_t distance_of(int32_t packed) { return packed & 0xFF; }

// A return so near above or below a pixel makes it valid, as do two that are at most `gap` apart.
typedef struct {
  int32_t above, below, gap;
} np_row_limits;

typedef struct {
  int first, end;
} np_rows;

// The rows of cells that a valid pixel can depend on.
NP_INLINE np_rows head_rows(np_fill_report report, int cell_rows) {
  const np_rows some = {max_int(report.first_row - report.support, 0) / 4,
                        min_int((report.end_row + report.support) / 4 + 1, cell_rows)};
  const np_rows none = {0, 0};
  return report.returns ? some : none;
}

// Those that have features of their own. In version 2, the sky's rows repeat the nearest of them.
NP_INLINE np_rows featured_rows(np_rows head, int cell_rows, int version) {
  const int margin = version < 2 ? cell_rows : (int)FEATURE_MARGIN;
  const np_rows rows = {max_int(head.first - margin, 0), min_int(head.end + margin, cell_rows)};
  return rows;
}

NP_INLINE float flat_confidence(void) { return 0.997f; }

// DepthNet's fill. A key holds a squared distance above a depth's code, so the least is nearest.
enum {
  CODE_BITS = 15,
  KEY_ROWS = 200,
  KEY_COLUMNS = 32,
  NO_KEY = (KEY_ROWS * KEY_ROWS + KEY_COLUMNS * KEY_COLUMNS + 1) << CODE_BITS,
};

NP_INLINE int32_t depth_code(float depth) {
  const float codes = depth * 128.0f, clipped = codes < 32767.0f ? at_least(codes, 1.0f) : 32767.0f;
  return depth > 0 ? (int32_t)(clipped + 8388608.0f - 8388608.0f) : 0;  // halves go to even
}

// Steps along a column. `*last` has the rows since the last return, above that return's code.
NP_INLINE int32_t column_key(int32_t code, int32_t *last) {
  *last = code ? code : min_int(*last + (1 << CODE_BITS), (KEY_ROWS + 1) << CODE_BITS);
  const int32_t rows = *last >> CODE_BITS;
  return rows > KEY_ROWS ? NO_KEY : *last + ((rows * rows - rows) << CODE_BITS);
}
