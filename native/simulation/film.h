// A simulated event camera. Every brightness is a natural logarithm.
#pragma once

#include "events/events.h"

enum {
  NP_TEXTURE = 512,
  NP_TEXEL_STEPS = 32,
  NP_MAX_FRAME_US = 5000
};  // The texture is square, and repeats.

typedef struct {
  float map[9];  // pixel to texel, homogeneous; the plane covers where the last row gives over 0
  float level, contrast;
  float haze;  // the texture fades where the last row gives less, so that it does not alias
} np_plane;

// A line with round ends whose radius changes along it.
typedef struct {
  float x0, y0, r0, x1, y1, r1;
  float level, rim, pattern;  // brightness; its fall towards the outline; depth of a check pattern
} np_capsule;

typedef struct np_film {
  int64_t width, height, planes, capsules, frame_us, refractory_us;
  int64_t frame;      // how many have been exposed
  double follow;      // the share of a change that the photoreceptor follows in one frame
  double rebound[2];  // the chance that a darker, or a brighter, event draws an opposite one
  const float *texture, *on, *off;  // the last two are each pixel's thresholds
  const int32_t *corners;           // each texel and its three neighbours, as bytes around 128
  float *backdrop, *image, *seen, *reference;
  int64_t *ready_us;
  np_event *unsorted;  // as large as the room of any call
} np_film;

// Exposes up to `frames` frames, each with its own planes, capsules and added light, and mixes in
// the `noise` of their time. Stops when half the room is used. Returns how many events it wrote.
NP_API int64_t np_expose(const np_isa *isa, np_film *film, int64_t frames, const np_plane *planes,
                         const np_capsule *capsules, const float *light, const np_event *noise,
                         int64_t noise_count, np_event *events, int64_t room);
