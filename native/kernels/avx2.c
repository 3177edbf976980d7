// AVX2.
#include "lanes.h"

enum { PIXELS = 2 };

NP_INLINE vector to_all_lanes(const void *from) {
  return _mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

NP_INLINE vector load_pixels(const uint8_t *from, int stride) {
  const __m128i *pixels = (const __m128i *)from;
  return _mm256_inserti128_si256(_mm256_castsi128_si256(pixels[0]), pixels[stride], 1);
}

#include "depthwise_x86.h"

typedef uint16_t words __attribute__((vector_size(32)));

// Two rows, or two columns, with their bytes interleaved for `maddubs`.
typedef struct {
  vector halves[2];
} byte_pairs;

NP_INLINE byte_pairs paired(vector first, vector second) {
  return (byte_pairs){{V(unpacklo_epi8)(first, second), V(unpackhi_epi8)(first, second)}};
}

NP_INLINE void add_pairs(words sums[2], byte_pairs x, const byte_pairs *weights) {
  NP_UNROLL
  for (int h = 0; h < 2; h++) {
    sums[h] += (words)V(maddubs_epi16)(x.halves[h], weights->halves[h]);
    FINISH(sums[h]);
  }
}

// The pairs to the right of two pixels are those to the left of the next two, so each is made once.
static void sliding_depthwise(const np_row r) {
  for (int64_t b = 0; b < r.out_blocks; b++) {
    vector taps[9];
    NP_UNROLL
    for (int i = 0; i < 9; i++) taps[i] = to_all_lanes(r.weights + (b * 9 + i) * NP_BLOCK);
    const byte_pairs w[5] = {paired(taps[0], taps[3]), paired(taps[6], taps[7]),
                             paired(taps[1], taps[4]), paired(taps[2], taps[5]),
                             paired(taps[8], V(setzero_si256)())};
    const int16_t *bias = (const int16_t *)r.bias + b * NP_BLOCK, *m = r.multiplier + b * NP_BLOCK;
    const words start[2] = {(words)to_all_lanes(bias), (words)to_all_lanes(bias + 8)};
    const vector multiplier[2] = {to_all_lanes(m), to_all_lanes(m + 8)};
    const uint8_t *top = r.in[0] + b * r.in_pitch, *middle = r.in[1] + b * r.in_pitch;
    const uint8_t *bottom = r.in[2] + b * r.in_pitch;
    uint8_t *out = r.out + b * r.out_pitch;
    byte_pairs upper = paired(load(top - NP_BLOCK), load(middle - NP_BLOCK));
    byte_pairs lower = paired(load(bottom - NP_BLOCK), load(bottom));
    for (int64_t at = 0; at < r.width * NP_BLOCK; at += PIXELS * NP_BLOCK) {
      words sums[2] = {start[0], start[1]};
      add_pairs(sums, upper, w);
      add_pairs(sums, lower, w + 1);
      add_pairs(sums, paired(load(top + at), load(middle + at)), w + 2);
      upper = paired(load(top + at + NP_BLOCK), load(middle + at + NP_BLOCK));
      add_pairs(sums, upper, w + 3);
      lower = paired(load(bottom + at + NP_BLOCK), load(bottom + at + 2 * NP_BLOCK));
      add_pairs(sums, lower, w + 4);
      const vector bytes = V(packs_epi16)(V(mulhrs_epi16)((vector)sums[0], multiplier[0]),
                                          V(mulhrs_epi16)((vector)sums[1], multiplier[1]));
      *(vector *)(out + at) = XOR(bytes, V(set1_epi8)(-128));
    }
  }
}

void np_depthwise_avx2(const np_row *row) {
  row->stride == 1 ? sliding_depthwise(*row) : depthwise(*row, 2);
}

// Four vectors of sums stay in registers: two blocks of a pixel, of which the last half may be
// padding, or else one block of two pixels.
typedef struct {
  int pixels, vectors;  // of a pixel
  int64_t in_blocks, in_pitch;
  const uint8_t *weights;
  const int32_t *bias;
} short_tile;

// A block of inputs adds up in 16 bits, and is widened once.
NP_INLINE void add_block(const short_tile t, lanes sums[4], const uint8_t *in, int64_t block) {
  const uint8_t *w[2] = {t.weights + block * 256, t.weights + (t.in_blocks + block) * 256};
  in += block * t.in_pitch;
  // Or GCC keeps a pointer for each load, and copies weights to the stack.
  __asm__ volatile("" : "+r"(in), "+r"(w[0]), "+r"(w[1]));
  words partial[4];
  NP_UNROLL
  for (int quad = 0; quad < 4; quad++) {
    NP_UNROLL
    for (int i = 0; i < t.pixels * t.vectors; i++) {
      const int v = i % t.vectors;
      const vector x = broadcast(in + i / t.vectors * NP_BLOCK + 4 * quad);
      const vector weights = load(w[v / 2] + quad * GROUP_BYTES + v % 2 * 32);
      const words product = (words)V(maddubs_epi16)(x, weights);
      partial[i] = quad ? partial[i] + product : product;
      FINISH(partial[i]);
    }
  }
  NP_UNROLL
  for (int i = 0; i < t.pixels * t.vectors; i++) {
    sums[i] += times((lanes)partial[i], (lanes)V(set1_epi16)(1));
    FINISH(sums[i]);
  }
}

NP_INLINE void start_sums(const short_tile t, lanes sums[4], const uint8_t *in) {
  NP_UNROLL
  for (int i = 0; i < 4; i++) sums[i] = load_lanes(t.bias, i % (4 / t.pixels));
  add_block(t, sums, in, 0);
}

NP_INLINE void end_sums(const short_tile t, lanes sums[4], const uint8_t *in) {
  for (int64_t block = 1; block < t.in_blocks; block++) add_block(t, sums, in, block);
}

NP_INLINE void scale_both(vector scaled[2], const scaling constants[2], const lanes sums[4],
                          const uint8_t *residual, int64_t second, const int has_residual) {
  NP_UNROLL
  for (int i = 0; i < 2; i++) {
    scaled[i] = scaled_words(constants[i], sums + 2 * i, residual + i * second, has_residual);
    FINISH(scaled[i]);
  }
}

NP_INLINE void store_both(uint8_t *out, int64_t second, const vector scaled[2]) {
  V(storeu2_m128i)((__m128i *)(out + second), (__m128i *)out, stored_bytes(scaled[0], scaled[1]));
}

// Scaling is a long chain of dependent steps, so it is spread among the next tile's products.
NP_INLINE void short_blocks(const np_row r, int64_t b, const int pixels, const int vectors,
                            const int64_t in_blocks, const int has_residual) {
  const short_tile t = {pixels,
                        vectors,
                        in_blocks,
                        r.in_pitch,
                        (const uint8_t *)r.weights + b * in_blocks * 256,
                        (const int32_t *)r.bias + b * NP_BLOCK};
  const scaling constants[2] = {load_scaling(r, b), load_scaling(r, b + 2 - pixels)};
  const int64_t step = pixels * NP_BLOCK, second = pixels == 1 ? r.out_pitch : NP_BLOCK;
  const uint8_t *in = r.in[0], *const end = in + r.width * NP_BLOCK;
  const uint8_t *residual = (has_residual ? r.in[1] : r.out) + b * r.out_pitch;
  uint8_t *out = r.out + b * r.out_pitch;
  lanes done[4], sums[4];
  vector scaled[2];
  start_sums(t, done, in);
  end_sums(t, done, in);
  for (; (in += step) < end; out += step, residual += step) {
    start_sums(t, sums, in);
    scale_both(scaled, constants, done, residual, second, has_residual);
    end_sums(t, sums, in);
    store_both(out, second, scaled);
    NP_UNROLL
    for (int i = 0; i < 4; i++) done[i] = sums[i];
  }
  scale_both(scaled, constants, done, residual, second, has_residual);
  store_both(out, second, scaled);
}

NP_INLINE void short_pointwise(const np_row r, const int64_t in_blocks, const int has_residual) {
  int64_t b = 0;
  for (; r.channels - b * NP_BLOCK > 24; b += 2) short_blocks(r, b, 1, 4, in_blocks, has_residual);
  if (r.out_blocks - b == 2) short_blocks(r, b, 1, 3, in_blocks, has_residual);
  if (r.out_blocks - b == 1) short_blocks(r, b, 2, 2, in_blocks, has_residual);
}

static void long_pointwise(const np_row r) {
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const scaling constants = load_scaling(r, b);
    for (int64_t x = 0; x < r.width; x += TILE) {
      lanes sums[TILE][VECTORS];
      start_tile(sums, (const int32_t *)r.bias + b * NP_BLOCK);
      const uint8_t *w = (const uint8_t *)r.weights + b * r.in_blocks * 256;
      const uint8_t *in = r.in[0] + x * NP_BLOCK;
      for (int64_t k = 0; k < r.in_blocks; k++, w += 256, in += r.in_pitch) {
        for (int i = 0; i < 4; i++) add_group(sums, in + 4 * i, NP_BLOCK, w + i * GROUP_BYTES, 1);
      }
      store_scaled(r, constants, sums, b * r.out_pitch + x * NP_BLOCK);
    }
  }
}

void np_pointwise_avx2(const np_row *row) {
  if (!row->short_sums) {
    long_pointwise(*row);
  } else if (row->in_blocks == 2) {  // The commonest, and the one where a loop costs most.
    row->in[1] ? short_pointwise(*row, 2, 1) : short_pointwise(*row, 2, 0);
  } else {
    row->in[1] ? short_pointwise(*row, row->in_blocks, 1)
               : short_pointwise(*row, row->in_blocks, 0);
  }
}
