// Single passes over a run of events.
#include "events.h"

void np_order_events(np_timeline *timeline, np_event *events, int64_t count) {
  np_timeline line = *timeline;
  for (int64_t i = 0; i < count; i++) {
    int64_t t = events[i].t + line.offset;
    const int64_t next = i + 1 < count ? events[i + 1].t + line.offset : t;
    if (t < line.last || t > next) {
      if (next >= line.last && (t < line.last || t - next > line.tolerance)) {
        line.strays++;  // Its neighbours agree with each other, and not with it.
        t = t < line.last ? line.last : next;
      } else if (t < line.last - line.tolerance && i + 1 < count) {
        line.jumps++;
        line.offset += line.last - t;
        t = line.last;
      } else if (t < line.last) {
        line.strays++;
        t = line.last;
      }
    }
    events[i].t = line.last = t;
  }
  *timeline = line;
}

int64_t np_move_events(const int32_t map[6], int32_t width, int32_t height, np_event *events,
                       int64_t count) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    const np_event e = events[i];
    const uint32_t x = map[0] * e.x + map[1] * e.y + map[2];
    const uint32_t y = map[3] * e.x + map[4] * e.y + map[5];
    events[kept] = (np_event){e.t, (uint16_t)x, (uint16_t)y, e.on};
    kept += (x < (uint32_t)width) & (y < (uint32_t)height);
  }
  return kept;
}

int64_t np_count_voxels(int32_t width, int32_t height, uint8_t *scratch, const np_event *events,
                        int64_t count, uint32_t *indices, int64_t found) {
  for (int64_t i = 0; i < count; i++) {
    const np_event e = events[i], ahead = events[i + AHEAD < count ? i + AHEAD : i];
    if (ahead.x < width && ahead.y < height) {
      __builtin_prefetch(scratch + ((ahead.on & 1) * height + ahead.y) * width + ahead.x);
    }
    if (e.x >= width || e.y >= height) continue;
    const uint32_t at = ((e.on & 1) * height + e.y) * width + e.x, held = scratch[at];
    indices[found] = at;
    found += held == 0;
    scratch[at] = (uint8_t)(held + (held < UINT8_MAX));
  }
  return found;
}

void np_take_voxels(uint8_t *scratch, const uint32_t *indices, int64_t found, uint8_t *counts) {
  for (int64_t i = 0; i < found; i++) {
    counts[i] = scratch[indices[i]];
    scratch[indices[i]] = 0;
  }
}
