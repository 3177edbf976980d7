// The network's output to depth and confidence: a weighted sum of candidates from the fill.
#include "fill.h"

enum { PLANES = CANDIDATES + 1, TILE_CELLS = TILE_COLUMNS / 4 };

// A tile's part of a half-resolution row. After its own weights comes the next tile's first.
typedef float tile_weights[PLANES][TILE_COLUMNS];
// Where each kind of row starts in a band's scratch memory.
enum { WEIGHT_ROWS = PLANES, CODE_ROW = 2 * WEIGHT_ROWS, RESULT_ROW = CODE_ROW + OUTPUTS / 4 + 1 };
_Static_assert(RESULT_ROW + 2 < SCRATCH_ROWS, "the scratch memory is too small");

typedef int32_t four_codes __attribute__((vector_size(16), aligned(1), may_alias));
typedef four_codes tile_codes[OUTPUTS];

static tile_weights *weights_of_row(const np_frame *f, int band, int half_row) {
  return (tile_weights *)scratch_row(f, band, half_row % 2 * WEIGHT_ROWS);
}

// From [cell][output] to [output][cell]. Each element is 2x2 codes.
NP_INLINE void gather(const int8_t *head, int tile, int cells, tile_codes codes) {
  NP_UNROLL
  for (int i = 0; i < OUTPUTS; i += 4) {
    const int k = min_int(i, OUTPUTS - 4);
    four_codes in[TILE_CELLS], pairs[TILE_CELLS];
    NP_UNROLL
    for (int c = 0; c < TILE_CELLS; c++) {
      in[c] =
          *(const four_codes *)(head + min_int(tile * TILE_CELLS + c, cells - 1) * HEAD_CHANNELS +
                                4 * k);
    }
    NP_UNROLL
    for (int turn = 0; turn < 2; turn++) {
      const four_codes *from = turn ? pairs : in;
      four_codes *to = turn ? codes + k : pairs;
      NP_UNROLL
      for (int c = 0; c < 2; c++) {
        const four_codes a = from[c], b = from[c + 2];
        to[2 * c] = (four_codes){a[0], b[0], a[1], b[1]};
        to[2 * c + 1] = (four_codes){a[2], b[2], a[3], b[3]};
      }
    }
  }
}

// The weights that the rough tiles take from one half-resolution row.
NP_INLINE void decode_row(const np_frame *f, int band, const int8_t *head, int y, const int row) {
  const int cells = f->columns / 4, tiles = f->tiles;
  const uint8_t *kinds = tile_row(f, f->kinds, y), *upper = tile_row(f, f->kinds, y - 1);
  const int32_t *below = f->below + max_int(4 * y + 2 * row - 1, 0) * f->pitch;
  const float sky = sky_power(f->version);
  tile_weights *weights = weights_of_row(f, band, row);
  tile_codes *gathered = (tile_codes *)scratch_row(f, band, CODE_ROW);
  for (int tile = 0; tile < tiles; tile++) {
    const int is_following = (kinds[tile - 1] | (row ? 0 : upper[tile - 1])) & ROUGH;
    if (!is_following && !((kinds[tile] | (row ? 0 : upper[tile])) & ROUGH)) continue;
    if (!row) gather(head + (int64_t)y * cells * HEAD_CHANNELS, tile, cells, gathered[tile]);
    NP_UNROLL
    for (int i = 0; i < HALF_TILE; i += LANES) {
      ints codes[OUTPUTS];
      floats found[PLANES];
      NP_UNROLL
      for (int k = 0; k < OUTPUTS; k++)
        codes[k] = top_bytes((const int8_t *)&gathered[tile][k], row, i);
      weights_of(codes, sky, ints_at(below + tile * HALF_TILE + i), found);
      NP_UNROLL
      for (int k = 0; k < PLANES; k++) *(floats *)&weights[tile][k][i] = found[k];
      NP_UNROLL
      for (int k = 0; k < PLANES; k++) {
        if (!i && is_following) weights[tile - 1][k][HALF_TILE] = found[k][0];
      }
    }
  }
  const int last = f->columns / 2 - (tiles - 1) * HALF_TILE;
  for (int k = 0; k < PLANES; k++) weights[tiles - 1][k][last] = weights[tiles - 1][k][last - 1];
}

static void decode(const np_frame *f, int band, const int8_t *head, int half_row) {
  half_row % 2 ? decode_row(f, band, head, half_row / 2, 1)
               : decode_row(f, band, head, half_row / 2, 0);
}

// Works out `planar` for the tiles of a carried row that are read.
static __attribute__((noinline)) void fill_row(const np_frame *f, int band, int y) {
  const int32_t *soon = below_soon(f, y);
  const np_place row = row_start(f, band, y);
  const int reach = f->reach, tiles = f->tiles;
  const uint8_t *kinds = tile_row(f, f->kinds, y / 4);
  const uint8_t *over = tile_row(f, f->kinds, max_int((y - VERTICAL) >> 2, -1));
  const uint8_t *under = tile_row(f, f->kinds, min_int(y + VERTICAL, f->rows) / 4);
  for (int tile = 0; tile < tiles; tile++) {
    fetch_tile(f, soon, tile);
    if (!kinds[tile] && !((kinds[tile - 1] | kinds[tile + 1] | over[tile] | under[tile]) & ROUGH)) {
      continue;
    }
    np_span spans[TILE_VECTORS];
    fill_tile(row, tile, reach, spans);
  }
  end_planar_row(f, planar_row(f, band, y));
}

typedef struct {
  np_place start;
  const float *over, *under;
  const tile_weights *upper, *lower;
  np_row_limits limits;
  int reach, tiles;
  const uint8_t *kinds;
  float *depth, *confidence;  // of the rough tiles, laid out as the planes are
} row_job;

typedef struct {
  np_span span;
  floats nearest;
  ints is_filled;
} filled;

// In a short gap, a pixel is valid and no other column has a nearer return.
NP_INLINE filled filled_at(const row_job *j, np_place p) {
  const ints above = ints_at(p.above), below = ints_at(p.below);
  const ints is_long = rows_to(above) + rows_to(below) > min_int(j->limits.gap, 4 * j->reach + 1);
  if (__builtin_expect(!in_any_lane(is_long), 1)) {
    return (filled){closed_span(above, below), depth_of(closer_of(above, below)), all_ints(-1)};
  }
  const np_nearest_return nearest = nearest_at(p, j->reach);
  return (filled){span_of(above, below, nearest.depth), nearest.depth,
                  is_supported(above, below, nearest.cost, j->limits) & (nearest.depth > 0.0f)};
}

NP_INLINE np_result flat_result(const row_job *j, np_place p) {
  const ints gap = rows_to(ints_at(p.above)) + rows_to(ints_at(p.below));
  const np_result plain = {floats_at(p.planar), all_floats(flat_confidence())};
  if (__builtin_expect(!in_any_lane(gap > j->limits.gap), 1)) return plain;
  return result_of(filled_at(j, p).is_filled, plain.depth, plain.confidence);
}

NP_INLINE floats along_row(const float *weights, const int is_odd) {
  if (!is_odd) return floats_at(weights);
  return floats_at(weights) + floats_at(weights + 1);
}

// The rough tiles' even columns, or their odd ones. Halving changes no digit, so the weights are
// only summed, and the result is halved in their place.
NP_INLINE void weigh_half(const row_job *job, const int is_odd, const int is_halfway) {
  const row_job j = *job;
  const float share = 1.0f / (float)(1 << (is_odd + is_halfway));
  for (int tile = 0; tile < j.tiles; tile++) {
    if (j.kinds[tile] != ROUGH) continue;
    for (int i = 0; i < HALF_TILE; i += LANES) {
      const int64_t at = is_odd * j.start.next + tile * HALF_TILE + i;
      const np_place p = place_in(j.start, is_odd, tile * HALF_TILE + i);
      const filled fill = filled_at(&j, p);
      floats sum = {0}, weight = {0};
      NP_UNROLL
      for (int k = 0; k < PLANES; k++) {
        weight = along_row(&j.upper[tile][k][i], is_odd);
        if (is_halfway) weight += along_row(&j.lower[tile][k][i], is_odd);
        if (k == CANDIDATES) break;
        const floats term =
            weight * candidate(k, p, fill.span, fill.nearest, j.over + at, j.under + at);
        if (k) sum += term;
        if (!k) sum = term;
      }
      const np_result result = result_of(fill.is_filled, sum * share, weight * share);
      *(floats *)(j.depth + at) = result.depth;
      *(floats *)(j.confidence + at) = result.confidence;
    }
  }
}

// Each is a function of its own, or they would compete for registers.
#define WEIGHING(name, is_odd, is_halfway)                         \
  static __attribute__((noinline)) void name(const row_job *job) { \
    weigh_half(job, is_odd, is_halfway);                           \
  }
WEIGHING(weigh_even, 0, 0)
WEIGHING(weigh_odd, 1, 0)
WEIGHING(weigh_even_halfway, 0, 1)
WEIGHING(weigh_odd_halfway, 1, 1)

NP_INLINE np_result rough_result(const row_job *j, int64_t at) {
  return (np_result){floats_at(j->depth + at), floats_at(j->confidence + at)};
}

NP_INLINE void store_results(np_result even, np_result odd, float *depth, float *confidence,
                             int left) {
  ints both[2];
  interleave(as_ints(even.depth), as_ints(odd.depth), both);
  store_some(depth, both, left);
  interleave(as_ints(even.confidence), as_ints(odd.confidence), both);
  store_some(confidence, both, left);
}

static void blank(int count, float *restrict depth, float *restrict confidence) {
  for (int x = 0; x < count; x++) depth[x] = NAN, confidence[x] = 0;
}

// Weights come from one half-resolution row, or from halfway between two.
static void blend_row(const np_frame *f, int band, int y, float *depth, float *confidence) {
  const np_place start = row_start(f, band, y);
  const row_job j = {
      start,
      y >= VERTICAL ? planar_row(f, band, y - VERTICAL) : start.planar,
      y + VERTICAL < f->rows ? planar_row(f, band, y + VERTICAL) : start.planar,
      weights_of_row(f, band, y / 2),
      weights_of_row(f, band, min_int((y + 1) / 2, f->rows / 2 - 1)),
      f->limits[y],
      f->reach,
      f->tiles,
      tile_row(f, f->kinds, y / 4),
      scratch_row(f, band, RESULT_ROW),
      scratch_row(f, band, RESULT_ROW + 1),
  };
  (y % 2 ? weigh_even_halfway : weigh_even)(&j);
  (y % 2 ? weigh_odd_halfway : weigh_odd)(&j);
  const int width = f->width;
  for (int x = 0; x < width; x += 2 * LANES) {
    const uint8_t kind = j.kinds[(unsigned)x / TILE_COLUMNS];
    if (kind == ROUGH) {
      store_results(rough_result(&j, x / 2), rough_result(&j, start.next + x / 2), depth + x,
                    confidence + x, width - x);
    } else if (kind == FLAT) {
      const np_result even = flat_result(&j, place_in(start, 0, x / 2));
      store_results(even, flat_result(&j, place_in(start, 1, x / 2)), depth + x, confidence + x,
                    width - x);
    } else {
      const np_result none = {all_floats(NAN), all_floats(0)};
      store_results(none, none, depth + x, confidence + x, width - x);
    }
  }
}

void NP_PIXELS(np_blend)(const np_frame *f, int band, int first, int last, const int8_t *head,
                         float *depth, float *confidence) {
  const int start = 4 * max_int(first, f->head.first), end = 4 * min_int(last, f->head.end);
  int next = max_int(start - VERTICAL, 0), decoded = start / 2 - 1;
  if (start < end) NP_PIXELS(np_start_fill)(f, band, next);
  for (int y = 4 * first; y < min_int(4 * last, f->height); y++) {
    const int64_t at = (int64_t)y * f->width;
    if (y < start || y >= end) {
      blank(f->width, depth + at, confidence + at);
      continue;
    }
    for (; next <= min_int(y + VERTICAL, f->rows - 1); next++) {
      NP_PIXELS(np_carry_row)(f, band, next);
      fill_row(f, band, next);
    }
    while (decoded < min_int((y + 1) / 2, f->rows / 2 - 1)) decode(f, band, head, ++decoded);
    blend_row(f, band, y, depth + at, confidence + at);
  }
}
