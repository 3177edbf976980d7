// AVX2.
#include "lanes.h"

enum { PIXELS = 2 };

NP_INLINE vector to_all_lanes(const void *from) {
  return _mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

NP_INLINE vector load_pixels(const uint8_t *from, int stride) {
  if (stride == 1) return load(from);
  const __m128i *pixels = (const __m128i *)from;
  return _mm256_inserti128_si256(_mm256_castsi128_si256(pixels[0]), pixels[2], 1);
}

#include "depthwise_x86.h"

void np_depthwise_avx2(const np_row *row) { depthwise_any_stride(row); }

typedef uint16_t words __attribute__((vector_size(32)));

// Adds a block of inputs to two pixels' sums, in 16 bits until the end. More pixels would spill.
NP_INLINE void add_short_sums(lanes sums[2][VECTORS], const uint8_t *in, const uint8_t *w) {
  words partial[2][2];
  NP_UNROLL
  for (int quad = 0; quad < 4; quad++) {
    const vector weights[2] = {load(w + 64 * quad), load(w + 64 * quad + 32)};
    NP_UNROLL
    for (int i = 0; i < 4; i++) {
      const vector x = broadcast(in + i / 2 * NP_BLOCK + 4 * quad);
      const words product = (words)_mm256_maddubs_epi16(x, weights[i % 2]);
      partial[i / 2][i % 2] = quad ? partial[i / 2][i % 2] + product : product;
      FINISH(partial[i / 2][i % 2]);
    }
  }
  NP_UNROLL
  for (int i = 0; i < 4; i++) {
    sums[i / 2][i % 2] += times((lanes)partial[i / 2][i % 2], (lanes)_mm256_set1_epi16(1));
  }
}

NP_INLINE void pointwise(const np_row r, const int short_sums) {
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const scaling constants = load_scaling(r, b);
    for (int64_t x = 0; x < r.width; x += TILE) {
      lanes sums[TILE][VECTORS];
      start_tile(sums, (const int32_t *)r.bias + b * NP_BLOCK);
      const uint8_t *w = (const uint8_t *)r.weights + b * r.in_blocks * 256;
      const uint8_t *in = r.in[0] + x * NP_BLOCK;
      for (int64_t k = 0; k < r.in_blocks; k++, w += 256, in += r.in_pitch) {
        if (short_sums) {
          add_short_sums(sums, in, w);
          add_short_sums(sums + 2, in + 2 * NP_BLOCK, w);
        } else {
          for (int i = 0; i < 4; i++) add_group(sums, in + 4 * i, NP_BLOCK, w + i * GROUP_BYTES, 1);
        }
      }
      store_scaled(r, constants, sums, b * r.out_pitch + x * NP_BLOCK);
    }
  }
}

void np_pointwise_avx2(const np_row *row) {
  row->short_sums ? pointwise(*row, 1) : pointwise(*row, 0);
}
