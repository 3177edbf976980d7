// Which tiles need the network.
#include "frame.h"

enum { ROUGH_COST = 6, FLAT_COST = 2, EMPTY_COST = 1 };  // in the blend

void np_sort_tiles(np_frame *f) {
  const int tiles = f->tiles, pitch = tiles + 2;
  const int sideways =
      (4 * f->reach + TILE_COLUMNS - 1) / TILE_COLUMNS;  // The nearest is sought so far.
  const uint8_t always = f->version < 2;
  uint8_t *restrict around = (uint8_t *)scratch_row(f, 0, 0) + 1;
  for (int y = f->head.first; y < f->head.end; y++) {
    const uint8_t *rough = tile_row(f, f->rough, y), *reached = tile_row(f, f->reached, y);
    uint8_t *restrict kinds = tile_row(f, f->kinds, y);
    for (int dx = -sideways; dx <= sideways; dx++) {
      for (int x = max_int(-dx, 0); x < min_int(tiles - dx, tiles); x++)
        kinds[x] |= reached[x + dx];
    }
    for (int x = -1; x <= tiles; x++) around[x] = rough[x - pitch] | rough[x] | rough[x + pitch];
    for (int x = 0; x < tiles; x++) {
      // The tile, and the cell to each side of it.
      const uint8_t any = always | (around[x - 1] & 0xC0) | around[x] | (around[x + 1] & 0x03);
      kinds[x] = !kinds[x] ? EMPTY : any ? ROUGH : FLAT;
    }
  }
}

// A pixel's weights come from its own cell, and from those below it and to its right.
void np_frame_wanted(const np_frame *f, uint64_t *wanted) {
  const int words = (f->columns / 4 + 63) / 64, cells = TILE_COLUMNS / 4;
  memset(wanted, 0, f->rows / 4 * words * sizeof *wanted);
  for (int y = f->head.first; y < f->head.end; y++) {
    const uint8_t *kinds = tile_row(f, f->kinds, y), *upper = tile_row(f, f->kinds, y - 1);
    uint64_t before = 0;
    for (int word = 0, x = 0; word < words; word++) {
      uint64_t own = 0;
      for (int bit = 0; bit < 64 && x < f->tiles; bit += cells, x++) {
        own |= (uint64_t)((kinds[x] | upper[x]) & ROUGH ? (1 << cells) - 1 : 0) << bit;
      }
      wanted[y * words + word] = own | own << 1 | before >> 63;
      before = own;
    }
  }
}

static int blend_cost(const np_frame *f, int y) {
  const uint8_t *kinds = tile_row(f, f->kinds, y);
  int cost = 0;
  for (int x = 0; x < f->tiles; x++) {
    cost += kinds[x] == ROUGH ? ROUGH_COST : kinds[x] == FLAT ? FLAT_COST : EMPTY_COST;
  }
  return cost;
}

int np_blend_start(const np_frame *f, int band) {
  const int rows = f->rows / 4;
  if (band == 0 || band == f->bands) return band ? rows : 0;
  int64_t left = 0;
  for (int y = 0; y < rows; y++) left += blend_cost(f, y);
  int y = 0;
  for (left = left * band / f->bands; left > 0; y++) left -= blend_cost(f, y);
  return y;
}
