// Crops to what moves most against its background. docs/internals/events.md has the method.
#pragma once

#include "events.h"

// The crop's channels are this window's two polarities, then echoes of earlier windows, the
// surround, and the path's newer and older part.
enum { NP_CROP = 32, NP_ECHOES = 4, NP_SURROUND = 2 + NP_ECHOES, NP_PATH };
enum { NP_CROP_CHANNELS = NP_PATH + 2 };

typedef struct {
  double x, y, side;           // the crop's centre and size, in pixels
  double energy;               // salient events in it, this window
  int64_t cell, across, down;  // pixels in a cell of the saliency map, and its size
} np_focus_report;

typedef struct np_focus np_focus;

NP_API np_focus *np_focus_create(int32_t width, int32_t height, np_focus_report *report);
NP_API void np_focus_destroy(np_focus *focus);
// Takes the events of window number `window`, and updates the report. Writes the voxels of the
// crop, as indices into rows x columns x channels, and as counts. Returns their number.
// Each event stands for `stride` of them.
NP_API int64_t np_focus_step(np_focus *focus, int64_t window, const np_event *events, int64_t count,
                             int32_t stride, uint32_t *indices, uint8_t *counts);
// The crop follows only what lies within these pixels.
NP_API void np_focus_confine(np_focus *focus, float left, float top, float right, float bottom);
NP_API void np_focus_saliency(const np_focus *focus, float *map);
