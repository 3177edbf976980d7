// AVX2. Weights within +-63 keep maddubs from saturating.
#include <immintrin.h>

#include "isa.h"

typedef __m256i vector;
enum { PIXELS = 2, TILE = 4 };
#define V(operation) _mm256_##operation
#define XOR _mm256_xor_si256

NP_INLINE vector load(const void *from) { return _mm256_loadu_si256(from); }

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

// Adds `quads` groups of four input channels to the sums, in 16 bits until the end.
NP_INLINE void accumulate(vector sums[TILE][2], const uint8_t *in, const int8_t *w,
                          const int quads) {
  vector partial[TILE][2];
  NP_UNROLL
  for (int quad = 0; quad < quads; quad++) {
    const vector weights[2] = {load(w + 64 * quad), load(w + 64 * quad + 32)};
    NP_UNROLL
    for (int p = 0; p < TILE; p++) {
      // The float broadcast is a plain load; the integer one also takes a shuffle on some cores.
      const vector x = (vector)_mm256_broadcast_ss((const float *)(in + p * NP_BLOCK + 4 * quad));
      NP_UNROLL
      for (int half = 0; half < 2; half++) {
        const vector product = _mm256_maddubs_epi16(x, weights[half]);
        partial[p][half] = quad ? _mm256_add_epi16(partial[p][half], product) : product;
        // Stops the compiler from multiplying everything first and spilling the products.
        __asm__ volatile("" : "+x"(partial[p][half]));
      }
    }
  }
  NP_UNROLL
  for (int i = 0; i < 2 * TILE; i++) {
    const vector wide = _mm256_madd_epi16(partial[i / 2][i % 2], _mm256_set1_epi16(1));
    sums[i / 2][i % 2] = _mm256_add_epi32(sums[i / 2][i % 2], wide);
  }
}

NP_INLINE void pointwise(const np_row r, const int quads, const int has_residual) {
  const vector flip = _mm256_set1_epi8(-128);
  // Packing works within lanes, which leaves groups of four channels in another order.
  const vector to_stored = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  const vector to_packed = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const int32_t *bias = (const int32_t *)r.bias + b * NP_BLOCK, *shift = r.shift + b * NP_BLOCK;
    const vector multiplier = _mm256_permute4x64_epi64(load(r.multiplier + b * NP_BLOCK), 0xD8);
    const vector gain =
        has_residual ? _mm256_permute4x64_epi64(load(r.gain + b * NP_BLOCK), 0xD8) : flip;
    for (int64_t x = 0; x < r.width; x += TILE) {
      vector sums[TILE][2];
      NP_UNROLL
      for (int i = 0; i < 2 * TILE; i++) sums[i / 2][i % 2] = load(bias + i % 2 * 8);
      const int8_t *w = r.weights + b * r.in_blocks * 256;
      const uint8_t *in = r.in[0] + x * NP_BLOCK;
      for (int64_t k = 0; k < r.in_blocks; k++, w += 256, in += r.in_pitch) {
        NP_UNROLL
        for (int quad = 0; quad < 4; quad += quads) {
          accumulate(sums, in + 4 * quad, w + 64 * quad, quads);
        }
      }
      NP_UNROLL
      for (int p = 0; p < TILE; p += 2) {
        const int64_t at = b * r.out_pitch + (x + p) * NP_BLOCK;
        vector words[2];
        NP_UNROLL
        for (int i = 0; i < 2; i++) {
          words[i] = _mm256_packs_epi32(_mm256_srav_epi32(sums[p + i][0], load(shift)),
                                        _mm256_srav_epi32(sums[p + i][1], load(shift + 8)));
        }
        if (has_residual) {
          const vector bytes =
              _mm256_permutevar8x32_epi32(XOR(load(r.in[1] + at), flip), to_packed);
          const vector sign = _mm256_cmpgt_epi8(_mm256_setzero_si256(), bytes);
          words[0] = _mm256_adds_epi16(words[0],
                                       _mm256_mullo_epi16(_mm256_unpacklo_epi8(bytes, sign), gain));
          words[1] = _mm256_adds_epi16(words[1],
                                       _mm256_mullo_epi16(_mm256_unpackhi_epi8(bytes, sign), gain));
        }
        const vector bytes = _mm256_packs_epi16(_mm256_mulhrs_epi16(words[0], multiplier),
                                                _mm256_mulhrs_epi16(words[1], multiplier));
        *(vector *)(r.out + at) = XOR(_mm256_permutevar8x32_epi32(bytes, to_stored), flip);
      }
    }
  }
}

void np_pointwise_avx2(const np_row *row) {
  if (row->short_sums) {
    row->in[1] ? pointwise(*row, 4, 1) : pointwise(*row, 4, 0);
  } else {
    row->in[1] ? pointwise(*row, 1, 1) : pointwise(*row, 1, 0);
  }
}
