// What Python hands to the depth stages, in C and in CUDA alike.
#pragma once

#include <stdint.h>

enum { NP_PINHOLE, NP_RATIONAL, NP_EQUIDISTANT };

typedef struct {
  int32_t width, height, lens;
  float matrix[12], fx, fy, cx, cy, distortion[8], max_radius_squared, min_depth, max_depth;
} np_projection;

typedef struct {
  float epipole[3];  // the LiDAR in homogeneous pixels; zero keeps every return
  int32_t max_gap;   // rows, at most 254
  int32_t version;   // of the processing
} np_fill_settings;

typedef struct {
  int32_t returns, hidden, reach, ring_gap, support, first_row, end_row;
} np_fill_report;
