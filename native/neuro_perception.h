// The library's whole interface. It trusts its arguments: runtime/native.py checks them.
#pragma once

#include <stdint.h>

#include "depth/types.h"

#define NP_API __attribute__((visibility("default")))
#define NP_ABI 6

NP_API int32_t np_abi(void);

// The CUDA kernels, as text for NVRTC.
NP_API const char *np_cuda_source(void);

// Instruction sets

typedef struct np_isa np_isa;

// NULL unless this build has the named kernels and this processor runs them.
NP_API const np_isa *np_isa_find(const char *name);
// What the kernels xor onto each stored activation: x86 multiplies unsigned by signed bytes.
NP_API int32_t np_isa_flip(const np_isa *isa);
// Multiplies bytes or words as fast as it can, and returns how many. The portable one does none.
NP_API int64_t np_peak(const np_isa *isa, int32_t bytes, int64_t rounds);

// Threads

typedef struct np_pool np_pool;

NP_API np_pool *np_pool_create(int32_t threads);  // NULL if they cannot be started
NP_API void np_pool_destroy(np_pool *pool);

// Networks. A plan is a list of steps, each of which computes one row of one layer. A row is a
// run of 16-channel blocks, `pitch` bytes apart, each [pixel][16] of bytes or of words. Positions
// are arena offsets.

enum { NP_IMPORT, NP_EXPORT, NP_POINTWISE, NP_DEPTHWISE, NP_UPSAMPLE, NP_CONVOLUTION };

typedef struct {
  int64_t op, width, channels, in_blocks, out_blocks, in_pitch, out_pitch;
  int64_t in_bytes, out_bytes;
  int64_t is_result;   // of its stage
  int64_t stride;      // depthwise and convolution
  int64_t short_sums;  // pointwise: a whole block's products are proven to add up in 16 bits
  int64_t padding;     // the stored byte of the output's zero, put left and right of each row
  int64_t weights, bias, shift, multiplier, gain;
  // Blocked CSR, for a sparse pointwise and any convolution that mixes channels. The weights are
  // groups of [16 out][4 bytes of inputs]. `starts` has the first group of each [out block][tap],
  // and `columns` where in the row each group's inputs are. Unless sparse, no group is left out.
  int64_t is_sparse, starts, columns;
  // Of a convolution. Depthwise weights are [block][row][2 pairs of taps][16][2] words. Its other
  // arrays are int32, with a bias for each of a transposed 2x2.
  int64_t side, transposed, depthwise, leak, out_zero;
  int64_t residual_bytes, residual_pitch, residual_zero;
} np_layer;

enum { NP_STEP_INPUTS = 4 };

typedef struct {
  int64_t layer, row, out;
  int64_t above;                 // the step of the layer's row before, or -1
  int64_t mask;                  // its first word among the masks
  int64_t in[NP_STEP_INPUTS];    // the input's rows from the top, then the residual's, then -1
  int64_t from[NP_STEP_INPUTS];  // the step that writes each, or -1
} np_step;

// Stage s is the steps from bounds[s] up to the next bound. Stages run in turn, each in several
// bands side by side.
typedef struct {
  int64_t stages, bands, words;
  int64_t rings, ring_bytes;  // from `rings` on, each band has so many bytes of its own
  int64_t masks, mask_words, demands, flags;  // working memory, as in demand.h
  int64_t bounds[];
} np_plan;

// `wanted` has `words` for each row, with a bit for each column. Other pixels of the outputs may
// be left stale.
NP_API void np_run(const np_isa *isa, np_pool *pool, uint8_t *arena, const np_layer *layers,
                   const np_step *steps, const np_plan *plan, const uint64_t *wanted);

// Depth. The Python modules of the same names under depth/reference/ define each result.

typedef struct np_frame np_frame;

NP_API np_frame *np_frame_create(int32_t width, int32_t height, int32_t bands);
NP_API void np_frame_destroy(np_frame *frame);
// `points` are three floats every `stride` bytes, at any alignment. `sparse` is height x width.
// It is cleared first, unless it `is_clear`.
NP_API void np_project(const np_isa *isa, np_pool *pool, np_frame *frame,
                       const np_projection *projection, const uint8_t *points, int64_t count,
                       int64_t stride, float *sparse, int32_t is_clear);
// Erases hidden returns from `sparse`, fills the frame and writes the network's input. If it
// `is_projected`, it is as `np_project` left it, and all its returns are erased.
NP_API void np_prepare(const np_isa *isa, np_pool *pool, np_frame *frame,
                       const np_fill_settings *settings, float *sparse, int32_t is_projected,
                       int8_t *features, np_fill_report *report);
// Copies out the four planes of the fill, each with its sides rounded up to a multiple of 4.
NP_API void np_frame_read(const np_isa *isa, np_pool *pool, np_frame *frame, uint32_t *planes);
// The cells of the network's output that the blend depends on, as `np_run` takes them.
NP_API void np_frame_wanted(const np_frame *frame, uint64_t *wanted);
NP_API void np_blend(const np_isa *isa, np_pool *pool, np_frame *frame, const int8_t *head,
                     float *depth, float *confidence);

// As depth/completion/depthnet/inputs.py. `scratch` holds (height + 2) * width + 64, and `codes`
// two a pixel.
NP_API void np_nearest(const np_isa *isa, const float *sparse, int32_t width, int32_t height,
                       int32_t *scratch, int16_t *codes);

// As `triangulated` in depth/accuracy.py. `returns` are the row and column of each, in order, and
// `depth` starts as zeros. Returns 0 if there is no memory.
NP_API int32_t np_interpolate_triangles(const float *sparse, const uint8_t *wanted, int32_t width,
                                        const int32_t *returns, int32_t count, double *depth);

// The calibration check. depth/alignment/kernels.py defines each result.

typedef struct {
  int32_t rows, columns;  // rows follow each other along the axis that is searched
  float cell, reach;
} np_angle_grid;

// The returns are in order of cell, and `starts` has each cell's first. `neighbours` is 2 x count.
NP_API void np_angular_neighbours(const np_angle_grid *grid, const int32_t *starts,
                                  const float *along, const float *across, int32_t count,
                                  int32_t *neighbours);
// `places` are x, y, level and radius, in order of x. Adds to `moments`, which is count x 6.
NP_API void np_local_moments(const float *places, int32_t count, float tolerance, float *moments);

// The edges are in order of tile. Each has its own map, of `scale` times the image's size.
typedef struct {
  const float *x, *y, *z, *scale, *pitch;
  const int32_t *first, *weight, *tile_ends;
  int32_t count, tiles;
} np_edge_columns;

// `poses` are 3x4, and maps[0] is 0. Adds to `scores`, which is tiles x count.
NP_API void np_score_edges(const np_projection *camera, const np_edge_columns *edges,
                           const int8_t *maps, const float *poses, int64_t count, float *scores);

// A return's company. NP_FLOATS is added to a pair or a single that lies before its neighbours,
// and NP_ADRIFT besides if nothing else is close to it in space.
enum { NP_NO_RETURN, NP_JOINED, NP_PAIRED, NP_SINGLE, NP_FLOATS, NP_ADRIFT = 8 };
// `points` is count x 3. Returns 0 if there is no memory.
NP_API int32_t np_lone_returns(const float *points, int32_t count, uint8_t *kinds);
// Marks the points, which are in order of x, that lie in a straight line of four or more.
NP_API void np_points_in_line(const float *points, int32_t count, uint8_t *in_line);

typedef struct {
  int32_t rings, sectors, beams;
  float ring_width, max_slope, max_rise, range, low, high, voxel;
} np_obstacle_settings;

// `place` holds the cell, and the beam in its lowest 10 bits. It is -1 beyond the range.
typedef struct {
  float x, y, z;
  int32_t place;
} np_placed_point;

// Lowers `lowest`, which is rings x sectors, and sets `ranges` to infinity where a point is seen.
// Each has one more value at its end, for the points that have no place.
NP_API void np_place_points(const np_obstacle_settings *settings, const float *pose,
                            float least_range, const float *points, int32_t count,
                            np_placed_point *placed, float *lowest, float *ranges);
// `starts` has a height for each sector.
NP_API void np_follow_ground(const np_obstacle_settings *settings, const float *lowest,
                             const float *starts, int32_t start_ring, float *ground);
// Keeps one point a voxel above `floors`, with its confidence as `place`. Returns how many, or -1.
NP_API int32_t np_pick_obstacles(const np_obstacle_settings *settings, np_placed_point *placed,
                                 const float *confidence, int32_t count, const float *floors,
                                 float *ranges);

typedef struct {
  int32_t width, height, step;
  float min_confidence, max_jump, matrix[12];
} np_cloud_settings;

// `rays` is height x width x 2. Writes x, y, z and confidence, and returns how many points.
NP_API int64_t np_cloud(const np_isa *isa, const np_cloud_settings *settings, const float *rays,
                        const float *depth, const float *confidence, float *points);
