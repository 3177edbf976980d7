// The library's interface for event cameras. It trusts its arguments, but not the data.
#pragma once

#include "neuro_perception.h"

enum { AHEAD = 12 };  // Events land all over the sensor, so their memory is fetched this early.

typedef struct {
  int64_t t;  // microseconds
  uint16_t x, y;
  uint32_t on;
} np_event;

// Decoding

enum { NP_EVT2, NP_EVT3, NP_LIBCAER_CMP };

typedef struct {
  int64_t encoding, width, height;
  int64_t outside, unknown, triggers;  // counts, which are only added to
  int64_t known;  // 0 until a high time has come, 1 until the low one after it, then 2
  int64_t high, trusted_high, low, line, base, on;
} np_decoder;

// Room for this many events is enough to decode the bytes.
NP_API int64_t np_decode_room(const np_decoder *decoder, const uint8_t *bytes, int64_t size);
// Takes whole words, at any alignment. Returns how many events it wrote, all inside the sensor.
NP_API int64_t np_decode(np_decoder *decoder, const uint8_t *bytes, int64_t size, np_event *events);

// Time

typedef struct {
  int64_t offset, last, tolerance;
  int64_t strays, jumps;  // counts, which are only added to
} np_timeline;

// Adds the offset, and leaves times that never fall. A fall beyond the tolerance moves the offset.
// Returns how many events it did: unless `is_last`, it stops at a leap that later ones must judge.
NP_API int64_t np_order_events(np_timeline *timeline, np_event *events, int64_t count,
                               int32_t is_last);

// The functions below change `events` in place, and return how many they kept.

// `map` is a 2x3 matrix that moves pixels. Keeps the events that land inside the size.
NP_API int64_t np_move_events(const int32_t map[6], int32_t width, int32_t height, np_event *events,
                              int64_t count);

// Noise

typedef struct {
  int32_t width, height, refractory_us, max_half_life_us, calibration_us;
  float min_support, hot_hz;  // 0 turns either test off
} np_noise_settings;

typedef struct {
  int64_t hot, refractory, unsupported;  // events dropped so far
  double hot_pixels, background_hz, half_life_us, calibrated;
} np_noise_report;

typedef struct np_noise np_noise;

NP_API np_noise *np_noise_create(const np_noise_settings *settings);
NP_API void np_noise_destroy(np_noise *filter);
NP_API int64_t np_noise_filter(np_noise *filter, np_event *events, int64_t count);
NP_API void np_noise_read(const np_noise *filter, np_noise_report *report);

// Voxels

// Counts events into `scratch`, 2 x height x width, up to 255. The index of each voxel that was
// empty goes after the `found` ones, with room for one more than the scratch. Returns their number.
NP_API int64_t np_count_voxels(int32_t width, int32_t height, uint8_t *scratch,
                               const np_event *events, int64_t count, uint32_t *indices,
                               int64_t found);
// Moves the counts of those voxels out, which leaves the scratch all zero.
NP_API void np_take_voxels(uint8_t *scratch, const uint32_t *indices, int64_t found,
                           uint8_t *counts);
