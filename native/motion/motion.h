// Direction-selective and looming neurons. docs/motion.md has the method.
// Positions are in working pixels, and a step is one window of 10 ms.
#pragma once

#include "events/events.h"

enum { NP_TILES_ACROSS = 7, NP_TILES_DOWN = 5, NP_MAX_BLOBS = 32, NP_MAX_LOOMS = 6 };

typedef struct {
  double fx, fy, cx, cy;
  double turn[3];    // the camera's, in this step, about its optical axes
  double travel[3];  // likewise, over the distance of the nearest background
} np_ego;

typedef struct {
  double x, y, dx, dy, spikes;  // `spikes` is 0 where no shift stands out
} np_tile;

typedef struct {
  double left, top, right, bottom, dx, dy;  // the shift in a step, against the background
  double drive;                             // the highest membrane, in thresholds
} np_blob;

typedef struct {
  double x, y, radius, steps_to_contact, drive;
} np_loom;

typedef struct np_motion np_motion;

// A working pixel is `shrink` of the sensor's across. It has at most 1,024 either way.
NP_API np_motion *np_motion_create(int32_t width, int32_t height, int32_t shrink);
NP_API void np_motion_destroy(np_motion *motion);
NP_API void np_motion_forget(np_motion *motion);
// How far each tile has moved since the last step, beyond what `ego` explains. Changes no state.
NP_API void np_motion_measure(np_motion *motion, const np_ego *ego, int64_t start_us,
                              const np_event *events, int64_t count, np_tile *tiles);
// Takes a step. Returns how many groups of neurons fired.
NP_API int64_t np_motion_step(np_motion *motion, const np_ego *ego, int64_t start_us,
                              const np_event *events, int64_t count, double threshold,
                              np_blob *blobs);
// What has grown over the last steps. Returns how many it wrote.
NP_API int64_t np_motion_looming(np_motion *motion, np_loom *looms);
