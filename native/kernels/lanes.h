// Vectors of 32-bit sums, and the steps on them that differ between instruction sets.
//
// A pixel's block of 16 channels is VECTORS vectors, and TILE pixels are summed at a time. `bytes`
// is 1 or 2, the size of an element. Bytes are in their stored form, which on x86 is unsigned.
//
//   add_group          adds a group of weights, [16 out][4 bytes of inputs], to a tile
//   load_pair          two neighbouring pixels
//   add_pair           adds them, times [16 channels][2] words; with `both` 0, just the first
//   times              lanes that hold 16-bit values, multiplied
//   greater, lesser
//   load_pixel, store_pixel   stores saturate
//   load_scaling, store_scaled   finishes four pixels of a `Pointwise`
#pragma once

#include <string.h>

#include "isa.h"

enum { GROUP_BYTES = 4 * NP_BLOCK };

NP_INLINE int32_t load_word(const void *from) {
  int32_t word;
  memcpy(&word, from, sizeof word);
  return word;
}

#if defined(NP_AVX512)
#include "lanes_avx512.h"
#elif defined(NP_AVX2)
#include "lanes_avx2.h"
#elif defined(NP_NEON)
#include "lanes_neon.h"
#else
#include "lanes_portable.h"
#endif

NP_INLINE lanes load_lanes(const int32_t *from, int vector) {
  lanes values;
  memcpy(&values, from + vector * (NP_BLOCK / VECTORS), sizeof values);
  return values;
}

NP_INLINE void start_tile(lanes sums[TILE][VECTORS], const int32_t *bias) {
  NP_UNROLL
  for (int i = 0; i < TILE * VECTORS; i++) {
    sums[i / VECTORS][i % VECTORS] = load_lanes(bias, i % VECTORS);
  }
}
