// Finds the returns that the camera cannot see.
#include "frame.h"
#include "points.h"
#include "vectors.h"

enum { RUN = 256, WIDE = 8, VECTORS = WIDE / LANES };  // WIDE columns hold the usual window.

// Most windows hold no nearer return, which whole vectors show soonest.
NP_INLINE int may_hide(np_sparse s, window w, float depth) {
  const int32_t limit = (int32_t)((uint32_t)bits_of(hiding_depth(depth)) + INT32_MAX);
  ints any = all_ints(0);
  for (int x = w.left; x <= w.right; x += WIDE) {
    // The sum wraps, which leaves an empty pixel the largest of all.
    ints nearest[VECTORS];
    for (int v = 0; v < VECTORS; v++) nearest[v] = all_ints(INT32_MAX);
    const float *row = s.depths + w.top * s.width + x;
    for (int y = w.top; y <= w.bottom; y++, row += s.width) {
      NP_UNROLL
      for (int v = 0; v < VECTORS; v++) {
        nearest[v] = least(nearest[v], (ints)((unsigneds)ints_at(row + v * LANES) + INT32_MAX));
      }
    }
    for (int v = 0; v < VECTORS; v++) {
      any |= (nearest[v] < limit) & (lane_numbers() <= w.right - x - v * LANES);
    }
  }
  return in_any_lane(any);
}

static int is_hidden_in_vectors(np_sparse s, window w, const float epipole[3], np_return r) {
  for (int y = w.top; y <= w.bottom; y++) {
    for (int x = w.left; x <= w.right; x += LANES) {
      const floats near = floats_at(s.depths + y * s.width + x);
      const ints is_nearer =
          (near > 0.0f) & (near < hiding_depth(r.depth)) & (lane_numbers() <= w.right - x);
      for (int bits = lane_bits(is_nearer); bits; bits &= bits - 1) {
        const int other = x + __builtin_ctz(bits);
        if (has_crossed(epipole, r.x, r.y, r.depth, other, y, s.depths[y * s.width + other]))
          return 1;
      }
    }
  }
  return 0;
}

// Bands take turns at runs of returns, as the hidden ones cluster.
void NP_PIXELS(np_hidden)(const np_frame *f, int band, const float *sparse,
                          const float epipole[3]) {
  const np_sparse s = {sparse, f->width, f->height, NULL};
  for (int start = band * RUN; start < f->count; start += f->bands * RUN) {
    for (np_return *r = f->returns + start; r < f->returns + min_int(start + RUN, f->count); r++) {
      const window w = hiding_window(s, r->x, r->y, f->reach, f->ring_gap);
      fetch_soon(sparse + min_int(w.bottom + 2, s.height - 1) * s.width + r->x);
      const int has_room = w.bottom * s.width + w.right + WIDE <= s.width * s.height;
      if (has_room ? may_hide(s, w, r->depth) && is_hidden_in_vectors(s, w, epipole, *r)
                   : is_hidden(s, w, epipole, r->x, r->y)) {
        r->depth = 0;
      }
    }
  }
}
