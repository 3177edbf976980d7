// The functions that exist once for each instruction set.
#pragma once

#include "neuro_perception.h"

#define NP_INLINE static inline __attribute__((always_inline))
#define NP_UNROLL _Pragma("GCC unroll 16")

enum { NP_BLOCK = 16 };

// One row of a layer. Kernels may compute and read up to 8 output pixels past `width`.
typedef struct {
  int64_t width, in_blocks, out_blocks, in_pitch, out_pitch, stride, short_sums;
  const int8_t *weights;  // pointwise: [out block][in block][4][16 out][4 in]; else [block][9][16]
  const void *bias;       // pointwise: int32; depthwise: int16
  const int32_t *shift;
  const int16_t *multiplier, *gain;
  const uint8_t *in[3];
  uint8_t *out;
} np_row;

typedef void np_kernel(const np_row *row);
np_kernel np_pointwise_portable, np_depthwise_portable;
np_kernel np_pointwise_avx2, np_depthwise_avx2;
np_kernel np_pointwise_avx512vnni, np_depthwise_avx512vnni;
np_kernel np_pointwise_neon, np_depthwise_neon, np_pointwise_neondot;

// Each but np_columns works on the quarter-resolution rows from `first` up to `last`.
typedef void np_columns_fn(np_frame *frame);
typedef void np_fill_fn(np_frame *frame, int first, int last);
typedef void np_features_fn(const np_frame *frame, int band, int first, int last, int8_t *features);
typedef void np_blend_fn(const np_frame *frame, int band, int first, int last, const int8_t *head,
                         float *depth, float *confidence);
np_columns_fn np_columns_base, np_columns_avx2;
np_fill_fn np_fill_base, np_fill_avx2;
np_features_fn np_features_base, np_features_avx2;
np_blend_fn np_blend_base, np_blend_avx2;

#ifdef NP_PIXELS_AVX2
#define NP_PIXELS(name) name##_avx2
#else
#define NP_PIXELS(name) name##_base
#endif

struct np_isa {
  const char *name;
  int (*runs_here)(void);
  uint8_t flip;
  np_kernel *pointwise, *depthwise;
  np_columns_fn *columns;
  np_fill_fn *fill;
  np_features_fn *features;
  np_blend_fn *blend;
};
