// Plain NEON, as on the Cortex-A53 and A72. The A53 runs in order, and waits for each result, so
// every step here is done for eight independent sums in turn.
#include "lanes.h"

// Four inputs of a pixel, in register `x`, times the weights of eight channels in `a` and `b`.
#define PRODUCTS(op, s0, s1, s2, s3, a, b, x)                                                   \
  op " v" #s0 ".8h, v" #a ".8b, v" #x ".8b\n" op "2 v" #s1 ".8h, v" #a ".16b, v" #x ".16b\n" op \
     " v" #s2 ".8h, v" #b ".8b, v" #x ".8b\n" op "2 v" #s3 ".8h, v" #b ".16b, v" #x ".16b\n"
#define BOTH(op, a, b, left, right) \
  PRODUCTS(op, 24, 25, 26, 27, a, b, left) PRODUCTS(op, 28, 29, 30, 31, a, b, right)
#define QUAD(n, left, right) "dup v" #left ".4s, v6.s[" #n "]\ndup v" #right ".4s, v7.s[" #n "]\n"
#define WEIGHTS(quad, a, b) "ldp q" #a ", q" #b ", [%[w], 64 * " #quad "]\n"
#define WIDEN(op, pair, sum) op " %" #pair ".4s, v" #sum ".8h\n"

// The loads come first, as one among the products would hold them up.
// clang-format off
#define BLOCK(widening, use)                                                                      \
  __asm__ volatile(                                                                               \
      "ldp q6, q7, [%[in]]\n"                                                                     \
      WEIGHTS(0, 16, 17) WEIGHTS(1, 18, 19) WEIGHTS(2, 20, 21) WEIGHTS(3, 22, 23)                 \
      QUAD(0, 0, 1) QUAD(1, 2, 3) QUAD(2, 4, 5) QUAD(3, 6, 7)                                     \
      BOTH("smull", 16, 17, 0, 1) BOTH("smlal", 18, 19, 2, 3)                                     \
      BOTH("smlal", 20, 21, 4, 5) BOTH("smlal", 22, 23, 6, 7)                                     \
      WIDEN(widening, 0, 24) WIDEN(widening, 1, 25) WIDEN(widening, 2, 26) WIDEN(widening, 3, 27) \
      WIDEN(widening, 4, 28) WIDEN(widening, 5, 29) WIDEN(widening, 6, 30) WIDEN(widening, 7, 31) \
      : use(pairs[0]), use(pairs[1]), use(pairs[2]), use(pairs[3]), use(pairs[4]), use(pairs[5]), \
        use(pairs[6]), use(pairs[7])                                                              \
      : [in] "r"(in), [w] "r"(w)                                                                  \
      : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19", "v20", "v21", \
        "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "memory")
// clang-format on

// Adds a block of inputs to eight channels of two pixels, two lanes a channel. Four products of
// weights within +-63 add up in 16 bits, so one widening serves the whole block. From intrinsics,
// GCC makes a third more instructions.
NP_INLINE void add_block(lanes pairs[8], const uint8_t *in, const int8_t *w, const int is_first) {
  if (is_first) {
    BLOCK("saddlp", "=w");
  } else {
    BLOCK("sadalp", "+w");
  }
}

// The sums of a tile of pixels, without the bias.
NP_INLINE void sum_tile(const np_row r, int64_t b, int64_t x, lanes sums[TILE][VECTORS]) {
  NP_UNROLL
  for (int part = 0; part < 4; part++) {
    const int p = part & 2, half = part & 1;
    const int8_t *w = r.weights + b * r.in_blocks * 256 + 32 * half;
    const uint8_t *in = r.in[0] + (x + p) * NP_BLOCK;
    lanes pairs[8];
    add_block(pairs, in, w, 1);
    for (int64_t k = 1; k < r.in_blocks; k++) add_block(pairs, in += r.in_pitch, w += 256, 0);
    NP_UNROLL
    for (int i = 0; i < 4; i++) {
      sums[p + i / 2][2 * half + i % 2] = vpaddq_s32(pairs[2 * i], pairs[2 * i + 1]);
    }
  }
}

// The products take every register, so scaling is a pass of its own that keeps its constants.
void np_pointwise_neon(const np_row *row) {
  enum { TILES = 16 };
  const np_row r = *row;
  for (int64_t start = 0; start < r.width; start += TILES * TILE) {
    const int64_t left = (r.width - start + TILE - 1) / TILE, tiles = left < TILES ? left : TILES;
    for (int64_t b = 0; b < r.out_blocks; b++) {
      lanes stored[TILES][TILE][VECTORS], bias[VECTORS], sums[TILE][VECTORS];
      for (int64_t t = 0; t < tiles; t++) sum_tile(r, b, start + t * TILE, stored[t]);
      const scaling constants = load_scaling(r, b);
      NP_UNROLL
      for (int v = 0; v < VECTORS; v++) bias[v] = load_lanes(r.bias, VECTORS * (int)b + v);
      for (int64_t t = 0; t < tiles; t++) {
        NP_UNROLL
        for (int i = 0; i < TILE * VECTORS; i++) {
          sums[i / 4][i % 4] = stored[t][i / 4][i % 4];
          FINISH(sums[i / 4][i % 4]);
        }
        NP_UNROLL
        for (int i = 0; i < TILE * VECTORS; i++) {
          sums[i / 4][i % 4] += bias[i % 4];
          FINISH(sums[i / 4][i % 4]);
        }
        store_scaled(r, constants, sums, b * r.out_pitch + (start + t * TILE) * NP_BLOCK);
      }
    }
  }
}

// The products of the low or the high halves, added to `sum` unless they are the first.
NP_INLINE int16x8_t add_products(const int16x8_t *sum, int8x16_t a, int8x16_t b, const int is_high,
                                 const int is_first) {
  int16x8_t result;
  if (is_high) {
    result = is_first ? vmull_high_s8(a, b) : vmlal_high_s8(*sum, a, b);
  } else {
    result = is_first ? vmull_s8(vget_low_s8(a), vget_low_s8(b))
                      : vmlal_s8(*sum, vget_low_s8(a), vget_low_s8(b));
  }
  FINISH(result);
  return result;
}

NP_INLINE void depthwise(const np_row r, const int stride) {
  for (int64_t b = 0; b < r.out_blocks; b++) {
    const int16_t *bias = (const int16_t *)r.bias + b * NP_BLOCK, *m = r.multiplier + b * NP_BLOCK;
    const int16x8_t start[2] = {vld1q_s16(bias), vld1q_s16(bias + 8)};
    const int16x8_t multiplier[2] = {vld1q_s16(m), vld1q_s16(m + 8)};
    int8x16_t w[9];
    NP_UNROLL
    for (int tap = 0; tap < 9; tap++) w[tap] = vld1q_s8(r.weights + (b * 9 + tap) * NP_BLOCK);
    for (int64_t x = 0; x < r.width; x += TILE) {
      const int64_t at = b * r.in_pitch + (x * stride - 1) * NP_BLOCK;
      int16x8_t sums[2 * TILE];
      NP_UNROLL
      for (int tap = 0; tap < 9; tap++) {
        NP_UNROLL
        for (int i = 0; i < 2 * TILE; i++) {
          const int8_t *in =
              (const int8_t *)r.in[tap / 3] + at + (i / 2 * stride + tap % 3) * NP_BLOCK;
          sums[i] = add_products(sums + i, w[tap], vld1q_s8(in), i % 2, !tap);
        }
      }
      NP_UNROLL
      for (int i = 0; i < 2 * TILE; i++) {
        sums[i] = (int16x8_t)((uint16x8_t)sums[i] + (uint16x8_t)start[i % 2]);
        FINISH(sums[i]);
      }
      store_words(r.out + b * r.out_pitch + x * NP_BLOCK, sums, multiplier);
    }
  }
}

void np_depthwise_neon(const np_row *row) {
  row->stride == 1 ? depthwise(*row, 1) : depthwise(*row, 2);
}
