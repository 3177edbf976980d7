// The network's input: eight bytes for every second pixel, in 2x2 blocks.
#include "fill.h"

enum { CELL_BYTES = 4 * FEATURES };

// A pixel of a row, or of the one after it, is valid only if so near a return or in so short a gap.
static np_row_limits loosest_limits(const np_frame *f, int y) {
  const np_row_limits a = f->limits[y], b = f->limits[y + 1];
  const int near = max_int(max_int(a.above, a.below), max_int(b.above, b.below)) + 1;
  return (np_row_limits){near, near, max_int(a.gap, b.gap)};
}

// Works out `planar` for a carried row, and the contrast of each even column's span.
static __attribute__((noinline)) void fill_row(const np_frame *f, int band, int y,
                                               uint8_t *reached) {
  const np_place row = row_start(f, band, y);
  const np_row_limits limits = loosest_limits(f, y);
  const int reach = f->reach, tiles = f->tiles;
  const int32_t *soon[] = {below_soon(f, y - 1), below_soon(f, y)};
  int32_t *steps = (int32_t *)scratch_row(f, band, y / 2 % 2);
  for (int tile = 0; tile < tiles; tile++) {
    fetch_tile(f, soon[0], tile);
    fetch_tile(f, soon[1], tile);
    ints nearest = all_ints(NO_RETURN), shortest = nearest;
    NP_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
      const np_place p = place_in_tile(row, tile, v);
      const ints up = rows_to(ints_at(p.above)), down = rows_to(ints_at(p.below));
      nearest = least(nearest, least(up, down));
      shortest = least(shortest, up + down);
    }
    np_span spans[TILE_VECTORS];
    fill_tile(row, tile, reach, spans);
    NP_UNROLL
    for (int v = 0; v < TILE_VECTORS / 2; v++) {
      ((ints *)(steps + tile * HALF_TILE))[v] = contrast(spans[v].above, spans[v].below);
    }
    if (reached)
      reached[tile] |= in_any_lane((nearest <= limits.above) | (shortest <= limits.gap)) != 0;
  }
  end_planar_row(f, planar_row(f, band, y));
}

// Two pixels are half of a cell.
NP_INLINE void store_cells(int8_t *out, const ints words[2], int cells) {
  typedef int32_t half_cell __attribute__((vector_size(CELL_BYTES / 2), aligned(1), may_alias));
  ints both[2];
  interleave(words[0], words[1], both);
  NP_UNROLL
  for (int i = 0; i < LANES / 2; i++) {
    const ints from = both[4 * i / LANES];
    const int at = 4 * i % LANES;
    if (i >= cells) break;
    *(half_cell *)(out + i * CELL_BYTES) =
        (half_cell){from[at], from[at + 1], from[at + 2], from[at + 3]};
  }
}

static __attribute__((noinline)) void features_of_row(const np_frame *f, int band, int y,
                                                      int8_t *out) {
  const np_place row = row_start(f, band, y);
  const float *lower = y + 2 < f->rows ? planar_row(f, band, y + 2) : row.planar;
  const int32_t *steps = (const int32_t *)scratch_row(f, band, y / 2 % 2);
  uint8_t *rough = tile_row(f, f->rough, y / 4);
  const int count = f->columns / 2;
  for (int i = 0; i < count; i += LANES, out += LANES / 2 * CELL_BYTES) {
    const np_pixel_features found =
        features_of(place_in(row, 0, i), ints_at(steps + i), floats_at(lower + i));
    int bits = lane_bits(found.is_rough);
    if (i + LANES <= count) {
      store_cells(out, found.words, LANES / 2);
    } else {
      store_cells(out, found.words, (count - i) / 2);
      bits &= (1 << (count - i)) - 1;
    }
    rough[i / HALF_TILE] |= bits << i % HALF_TILE;
  }
}

void NP_PIXELS(np_features)(const np_frame *f, int band, int first, int last, int8_t *features) {
  const int64_t row_bytes = f->columns / 4 * CELL_BYTES;
  int next = 4 * first;
  NP_PIXELS(np_start_fill)(f, band, next);
  for (int y = 4 * first; y < 4 * last; y += 2) {
    for (; next <= min_int(y + 2, f->rows - 1); next++) {
      NP_PIXELS(np_carry_row)(f, band, next);
      if (next % 2) continue;
      fill_row(f, band, next, next < 4 * last ? tile_row(f, f->reached, next / 4) : NULL);
    }
    features_of_row(f, band, y, features + y / 4 * row_bytes + y / 2 % 2 * CELL_BYTES / 2);
  }
}
