// lanes.h in plain C.
#pragma once

enum { VECTORS = 4, TILE = 4, DENSE_BLOCKS = 1 };
typedef int32_t lanes __attribute__((vector_size(16)));
typedef uint32_t unsigned_lanes __attribute__((vector_size(16)));

NP_INLINE lanes greater(lanes a, lanes b) { return a ^ ((a ^ b) & (a < b)); }
NP_INLINE lanes lesser(lanes a, lanes b) { return a ^ ((a ^ b) & (a > b)); }
NP_INLINE lanes times(lanes a, lanes b) { return a * b; }

NP_INLINE int32_t element(const void *from, int index, const int bytes) {
  return bytes == 1 ? ((const int8_t *)from)[index] : ((const int16_t *)from)[index];
}

// The n-th weight of each lane of a vector.
NP_INLINE lanes weight(const uint8_t *group, int vector, int n, const int bytes) {
  unsigned_lanes packed;
  memcpy(&packed, group + sizeof packed * vector, sizeof packed);
  return (lanes)(packed << (32 - (n + 1) * 8 * bytes)) >> (32 - 8 * bytes);
}

NP_INLINE void add_group(lanes sums[TILE][VECTORS], const uint8_t *in, int64_t step,
                         const uint8_t *group, const int bytes) {
  for (int i = 0; i < VECTORS * 4 / bytes; i++) {
    const int v = i % VECTORS, n = i / VECTORS;
    for (int p = 0; p < TILE; p++) {
      sums[p][v] += weight(group, v, n, bytes) * element(in + p * step, n, bytes);
    }
  }
}

NP_INLINE void load_pixel(lanes values[VECTORS], const void *from, const int bytes) {
  int32_t wide[NP_BLOCK];
  for (int c = 0; c < NP_BLOCK; c++) wide[c] = element(from, c, bytes);
  memcpy(values, wide, sizeof wide);
}

typedef struct {
  lanes pixels[2][VECTORS];
} pixel_pair;

NP_INLINE pixel_pair load_pair(const uint8_t *in, const int bytes) {
  pixel_pair pair;
  for (int i = 0; i < 2; i++) load_pixel(pair.pixels[i], in + i * NP_BLOCK * bytes, bytes);
  return pair;
}

NP_INLINE void add_pair(lanes sums[VECTORS], pixel_pair x, const uint8_t *weights, const int both) {
  for (int n = 0; n <= both; n++) {
    for (int v = 0; v < VECTORS; v++) sums[v] += x.pixels[n][v] * weight(weights, v, n, 2);
  }
}

NP_INLINE int32_t clamp(int32_t value, int32_t limit) {
  return value < -limit - 1 ? -limit - 1 : value > limit ? limit : value;
}

NP_INLINE void store_pixel(void *to, const lanes values[VECTORS], const int bytes) {
  for (int c = 0; c < NP_BLOCK; c++) {
    if (bytes == 1) ((int8_t *)to)[c] = (int8_t)clamp(values[c / 4][c % 4], INT8_MAX);
    if (bytes == 2) ((int16_t *)to)[c] = (int16_t)clamp(values[c / 4][c % 4], INT16_MAX);
  }
}

typedef int64_t scaling;  // the first channel

NP_INLINE scaling load_scaling(const np_row r, int64_t block) {
  (void)r;
  return block * NP_BLOCK;
}

NP_INLINE uint8_t rescale(int32_t value, int32_t multiplier) {
  return (uint8_t)clamp((value * multiplier + (1 << 14)) >> 15, INT8_MAX);
}

NP_INLINE void store_scaled_channel(const np_row r, int64_t channel, int32_t sum, int64_t at) {
  int32_t value = clamp(sum >> r.shift[channel], INT16_MAX);
  if (r.in[1]) value = clamp(value + r.gain[channel] * (int8_t)r.in[1][at], INT16_MAX);
  r.out[at] = rescale(value, r.multiplier[channel]);
}

NP_INLINE void store_scaled(const np_row r, scaling first, lanes sums[4][VECTORS], int64_t at) {
  for (int i = 0; i < 4 * NP_BLOCK; i++) {
    const int c = i % NP_BLOCK;
    store_scaled_channel(r, first + c, sums[i / NP_BLOCK][c / 4][c % 4], at + i);
  }
}
