// The returns above and below each pixel.
#include "fill.h"

// Each pixel within reach takes the closest return of its row, the left one in a tie. Returns
// write whole vectors, which end in zeros that the next one overwrites.
static void widen(const np_frame *f, int y, int left, int right, int32_t *row) {
  const np_return *r = f->returns + f->row_starts[y], *last = f->returns + f->row_starts[y + 1];
  const int reach = f->reach;
  for (int start = left; r < last && r->x - reach < right; r++) {
    const int turn = r + 1 < last ? (r[0].x + r[1].x) / 2 + 1 : right;
    const int end = min_int(min_int(r->x + reach + 1, turn), right);
    const ints packed = all_ints(bits_of(r->depth) & ~0xFF);
    for (int x = max_int(start, r->x - reach); x < end; x += LANES) {
      *(ints *)(row + x) = zero_unless(lane_numbers() < end - x, packed);
    }
    start = max_int(turn, left);
  }
}

void NP_PIXELS(np_below)(const np_frame *f, int band, int first, int end) {
  const int left = f->tiles * band / f->bands * TILE_COLUMNS;
  const int right = f->tiles * (band + 1) / f->bands * TILE_COLUMNS;
  const int64_t half = f->half, pitch = f->pitch;
  int32_t *widened = (int32_t *)scratch_row(f, band, 0);
  memset(widened, 0, right * sizeof *widened);
  for (int y = end - 1; y >= first; y--) {
    int32_t *row = f->below + y * pitch;
    widen(f, y, left, min_int(right, f->columns), widened);
    for (int x = left; x < right; x += 2 * LANES) {
      ints own[2];
      deinterleave(ints_at(widened + x), ints_at(widened + x + LANES), own);
      NP_UNROLL
      for (int i = 0; i < 2; i++) {
        int32_t *at = row + i * half + x / 2;
        fetch_soon(at - 2 * pitch * (y > 1));
        *(ints *)at = pick_ints(own[i] == 0, one_row_on(ints_at(at + pitch)), own[i]);
        *(ints *)(widened + x + i * LANES) = all_ints(0);
      }
    }
  }
}

void NP_PIXELS(np_carry_row)(const np_frame *f, int band, int y) {
  const int32_t *below = f->below + y * f->pitch, *before = above_row(f, band, y - 1);
  int32_t *row = above_row(f, band, y);
  const int64_t half = f->half, count = f->tiles * HALF_TILE;
  for (int64_t i = 0; i < count; i += HALF_TILE) {
    ints above[TILE_VECTORS];
    int64_t at[TILE_VECTORS];
    NP_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
      at[v] = v * LANES / HALF_TILE * half + i + v * LANES % HALF_TILE;
      const ints here = ints_at(below + at[v]);
      above[v] = pick_ints(rows_to(here) == 0, here, one_row_on(ints_at(before + at[v])));
    }
    NP_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) *(ints *)(row + at[v]) = above[v];
  }
}

// Only the last return above matters, so this looks ever further up until each column has one.
void NP_PIXELS(np_start_fill)(const np_frame *f, int band, int y) {
  const int top = max_int(y - (NO_RETURN - 1), f->count ? f->returns[0].y : y);
  for (int i = 0; i < 2 * f->tiles * HALF_TILE; i += LANES) {
    const int64_t at = i / LANES % 2 * f->half + i / LANES / 2 * LANES;
    ints found = all_ints(NO_RETURN);
    for (int row = y - 1; row >= top && in_any_lane(found == NO_RETURN); row--) {
      const ints below = ints_at(f->below + row * f->pitch + at);
      found = pick_ints((found == NO_RETURN) & (rows_to(below) == 0), below + (y - 1 - row), found);
    }
    *(ints *)(above_row(f, band, y - 1) + at) = found;
  }
}

void NP_PIXELS(np_planes)(const np_frame *f, uint32_t *planes) {
  const int64_t plane = (int64_t)f->rows * f->columns;
  NP_PIXELS(np_start_fill)(f, 0, 0);
  for (int y = 0; y < f->rows; y++, planes += f->columns) {
    NP_PIXELS(np_carry_row)(f, 0, y);
    for (int x = 0; x < f->columns; x += 2 * LANES) {
      ints values[4][2], both[2];
      for (int is_odd = 0; is_odd < 2; is_odd++) {
        const np_place p = place_in(row_start(f, 0, y), is_odd, x / 2);
        const ints above = values[0][is_odd] = ints_at(p.above);
        const ints below = values[1][is_odd] = ints_at(p.below);
        const np_nearest_return nearest = nearest_at(p, f->reach);
        const ints is_valid = is_supported(above, below, nearest.cost, f->limits[y]);
        values[2][is_odd] = as_ints(planar_of(span_of(above, below, nearest.depth)));
        values[3][is_odd] = as_ints(pick(is_valid, nearest.depth, -nearest.depth));
      }
      for (int i = 0; i < 4; i++) {
        interleave(values[i][0], values[i][1], both);
        store_some(planes + i * plane + x, both, f->columns - x);
      }
    }
  }
}
