// AVX-512 without VNNI.
enum { DENSE_TILE = 4, PIXELS = 4 };  // The 16-bit products need registers too.
#include "avx512.h"

NP_INLINE vector to_all_lanes(const void *from) {
  return _mm512_broadcast_i32x4(_mm_loadu_si128(from));
}

NP_INLINE vector load_pixels(const uint8_t *from, int stride) {
  if (stride == 1) return load(from);
  const vector even_lanes = _mm512_set_epi64(13, 12, 9, 8, 5, 4, 1, 0);
  return _mm512_permutex2var_epi64(load(from), even_lanes, load(from + 64));
}

#include "depthwise_x86.h"

void np_depthwise_avx512(const np_row *row) {
  row->stride == 1 ? depthwise(*row, 1) : depthwise(*row, 2);
}

NP_INLINE lanes add_short_sums(lanes sum, const vector x[4], const vector weights[4]) {
  vector words = _mm512_maddubs_epi16(x[0], weights[0]);
  NP_UNROLL
  for (int quad = 1; quad < 4; quad++) {
    words = _mm512_add_epi16(words, _mm512_maddubs_epi16(x[quad], weights[quad]));
  }
  return add_words(sum, words, _mm512_set1_epi16(1));
}

void np_pointwise_avx512(const np_row *row) {
  row->short_sums ? pointwise(row, add_short_sums) : pointwise(row, add_long_sums);
}
