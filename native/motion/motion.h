// Direction-selective and looming neurons. docs/internals/events.md has the method.
// Positions are in working pixels, and a step is one window of 10 ms.
#pragma once

#include "events/events.h"

enum { NP_TILES_ACROSS = 7, NP_TILES_DOWN = 5, NP_MAX_BLOBS = 32, NP_MAX_LOOMS = 6 };
enum { NP_SLOW_STEPS = 5, NP_MAX_REGIONS = 16 };

typedef struct {
  double fx, fy, cx, cy;
  // The lens, as two cubics in s, the square of a point's distance from the centre in focal lengths.
  // A pan that moves the centre by u moves the point p by sideways(s) u + outward(s) (u . p) p.
  double sideways[4], outward[4];
  double turn[3];    // the camera's, in this step, about its optical axes
  double travel[3];  // likewise, over the distance of the nearest background
} np_ego;

typedef struct {
  double x, y, dx, dy;
  double along_x, along_y;  // of the tile's edges; its length is 1 where they all run one way
  double spikes;            // 0 where no shift stands out
} np_tile;

typedef struct {
  double left, top, right, bottom, dx, dy;  // the shift in a step, against the background
  double drive;                             // the highest membrane, in thresholds
} np_blob;

typedef struct {
  double x, y, radius, steps_to_contact, drive;
  double half_height;  // of a pole; 0 for a ring
} np_loom;

typedef struct {
  double left, top, right, bottom, x, y;  // the last two are the centre of its spikes
  double spikes;                          // in its fading memory
  double change;  // of its pattern, against what chance gives: about 1 for noise and for flicker
} np_region;

typedef struct np_motion np_motion;

// A working pixel is `shrink` of the sensor's across. It has at most 1,024 either way.
NP_API np_motion *np_motion_create(int32_t width, int32_t height, int32_t shrink);
NP_API void np_motion_destroy(np_motion *motion);
NP_API void np_motion_forget(np_motion *motion);
// How far each tile has moved since the last step, beyond what `ego`'s turn and forward travel
// explain. Changes no state.
NP_API void np_motion_measure(np_motion *motion, const np_ego *ego, int64_t start_us,
                              const np_event *events, int64_t count, np_tile *tiles);
// Takes a step. Returns how many groups of neurons fired.
NP_API int64_t np_motion_step(np_motion *motion, const np_ego *ego, int64_t start_us,
                              const np_event *events, int64_t count, double threshold,
                              np_blob *blobs);
// Takes the last NP_SLOW_STEPS steps of `quick` as one, in which the camera did `ego`. Returns -1
// if they hold too many spikes.
NP_API int64_t np_motion_slow_step(np_motion *slow, np_motion *quick, const np_ego *ego,
                                   double threshold, np_blob *blobs);
// For a camera at rest, after each step: the patches that spike. Returns how many it wrote, or -1
// if they lie all over the image, as they do when the camera moves.
NP_API int64_t np_motion_regions(np_motion *motion, np_region *regions);
// What has grown over the last steps. Returns how many it wrote.
NP_API int64_t np_motion_looming(np_motion *motion, np_loom *looms);
