// The functions that exist once for each instruction set.
#pragma once

#include "depth/guide.h"
#include "neuro_perception.h"
#include "simulation/film.h"
#include "spiking/spiking.h"

#define NP_INLINE static inline __attribute__((always_inline))
#ifdef __SANITIZE_ADDRESS__  // Instrumenting the unrolled kernels would take minutes.
#define NP_UNROLL
#else
#define NP_UNROLL _Pragma("GCC unroll 16")
#endif

enum { NP_BLOCK = 16 };

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

// One row of a layer. Kernels may compute and read up to 8 output pixels past `width`.
typedef struct {
  int64_t width, channels, in_blocks, out_blocks, in_pitch, out_pitch, stride, short_sums;
  const int8_t *weights;  // pointwise: [out block][in block][4][16 out][4 in]; else [block][9][16]
  const void *bias;       // pointwise: int32; depthwise: int16
  const int32_t *shift;
  const int16_t *multiplier, *gain;
  const int32_t *starts, *columns;  // if sparse, as in `np_layer`
  const uint8_t *in[3];
  uint8_t *out;
} np_row;

typedef void np_kernel(const np_row *row);
np_kernel np_pointwise_portable, np_depthwise_portable;
np_kernel np_pointwise_avx2, np_depthwise_avx2;
np_kernel np_pointwise_avx512, np_depthwise_avx512, np_pointwise_avx512vnni;
np_kernel np_pointwise_neon, np_depthwise_neon, np_pointwise_neondot;
np_kernel np_sparse_base, np_sparse_avx2, np_sparse_avx512, np_sparse_avx512vnni;
np_kernel np_sparse_neon, np_sparse_neondot;

typedef void np_convolution_fn(uint8_t *arena, const np_layer *layer, const np_step *step);
np_convolution_fn np_convolution_base, np_convolution_avx2, np_convolution_avx512;
np_convolution_fn np_convolution_avx512vnni, np_convolution_neon, np_convolution_neondot;

typedef int64_t np_peak_fn(int32_t bytes, int64_t rounds);
np_peak_fn np_peak_base, np_peak_avx2, np_peak_avx512, np_peak_avx512vnni, np_peak_neon,
    np_peak_neondot;

typedef void np_project_fn(const np_projection *projection, const uint8_t *points, int64_t count,
                           int64_t stride, float *sparse, uint64_t *marks, int is_shared);
typedef void np_nearest_fn(const float *sparse, int width, int height, int32_t *scratch,
                           int16_t *codes);
// Zeroes the depth of each hidden return in a band's share of the list.
typedef void np_hidden_fn(const np_frame *frame, int band, const float *sparse,
                          const float epipole[3]);
// A band's share of the columns, from row `end` - 1 up to `first`.
typedef void np_below_fn(const np_frame *frame, int band, int first, int end);
typedef void np_planes_fn(const np_frame *frame, uint32_t *planes);
// These two work on the quarter-resolution rows from `first` up to `last`.
typedef void np_features_fn(const np_frame *frame, int band, int first, int last, int8_t *features);
typedef void np_blend_fn(const np_frame *frame, int band, int first, int last, const int8_t *head,
                         float *depth, float *confidence);
typedef void np_guide_fn(const np_guide_settings *settings, const float *depth,
                         const float *confidence, const uint8_t *picture, float *guided);
typedef int64_t np_cloud_fn(const np_cloud_settings *settings, const float *rays,
                            const float *depth, const float *confidence, float *points);
np_cloud_fn np_cloud_base, np_cloud_avx2, np_cloud_avx512;
np_guide_fn np_guide_base, np_guide_avx2, np_guide_avx512;
np_project_fn np_project_base, np_project_avx2, np_project_avx512;
np_nearest_fn np_nearest_base, np_nearest_avx2, np_nearest_avx512;
np_below_fn np_below_base, np_below_avx2, np_below_avx512;
np_hidden_fn np_hidden_base, np_hidden_avx2, np_hidden_avx512;
np_planes_fn np_planes_base, np_planes_avx2, np_planes_avx512;
np_features_fn np_features_base, np_features_avx2, np_features_avx512;
np_blend_fn np_blend_base, np_blend_avx2, np_blend_avx512;

// Leaves one frame's events in the film's `unsorted`, and returns their number.
typedef int64_t np_draw_fn(const np_film *film, const np_plane *planes, int is_still,
                           const np_capsule *capsules, float light, int64_t room);
np_draw_fn np_draw_base, np_draw_avx2, np_draw_avx512;

typedef struct {
  int32_t *sums;
  int16_t *membranes;
  const int16_t *bias, *leak;
  int16_t threshold;
  int subtracts;
} np_neurons;

typedef void np_spiking_fn(np_spiking_layer *layer, uint8_t *arena, const np_spike *spikes,
                           int64_t count);
typedef void np_lif_forward_fn(const np_lif_shape *shape, float *currents, const float *leak,
                               const float *first, float *spikes);
typedef void np_lif_backward_fn(const np_lif_shape *shape, float *membranes, const float *leak,
                                const float *first, const float *spike_gradient,
                                float *leak_gradient, float *carried);
np_spiking_fn np_spiking_portable, np_spiking_avx2, np_spiking_neon;
np_lif_forward_fn np_lif_forward_base, np_lif_forward_avx2, np_lif_forward_avx512;
np_lif_backward_fn np_lif_backward_base, np_lif_backward_avx2, np_lif_backward_avx512;

// The per-pixel loops are plain C, which the build compiles once for each NP_VARIANT.
#ifndef NP_VARIANT
#define NP_VARIANT base
#endif
#define NP_JOIN(name, variant) name##_##variant
#define NP_NAMED(name, variant) NP_JOIN(name, variant)
#define NP_PIXELS(name) NP_NAMED(name, NP_VARIANT)

struct np_isa {
  const char *name;
  int (*runs_here)(void);
  uint8_t flip;
  np_kernel *pointwise, *depthwise, *sparse;
  np_convolution_fn *convolution;
  np_peak_fn *peak;
  np_spiking_fn *spiking;
  np_project_fn *project;
  np_nearest_fn *nearest;
  np_hidden_fn *hidden;
  np_below_fn *below;
  np_planes_fn *planes;
  np_features_fn *features;
  np_blend_fn *blend;
  np_guide_fn *guide;
  np_cloud_fn *cloud;
  np_draw_fn *draw;
  np_lif_forward_fn *lif_forward;
  np_lif_backward_fn *lif_backward;
};
