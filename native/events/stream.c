// Single passes over a run of events.
#include "events.h"

enum { EXCURSION = 4096 };  // The most events that a damaged stretch is taken to hold.

int64_t np_order_events(np_timeline *timeline, np_event *events, int64_t count, int32_t is_last) {
  np_timeline line = *timeline;
  int64_t i = 0;
  for (int64_t searched = 0; i < count; i++) {
    int64_t t = events[i].t + line.offset;
    if (__builtin_expect((uint64_t)(t - line.last) <= (uint64_t)line.tolerance, 1)) {
      events[i].t = line.last = t;
      continue;
    }
    if (t > line.last + line.tolerance || t < line.last - line.tolerance) {
      // A leap. If time comes back to where it was, the events in between are strays.
      const int64_t end = i + EXCURSION < count ? i + EXCURSION : count;
      const int64_t before = line.last - line.offset;
      int64_t back = searched > i ? searched : i;  // Going on from there keeps the time linear.
      while (back < end && (uint64_t)(events[back].t - before) > (uint64_t)line.tolerance) back++;
      searched = back;
      if (back < end) {
        line.strays += back - i;
        for (; i < back; i++) events[i].t = line.last;
        t = events[i].t + line.offset;
      } else if (!is_last && i + EXCURSION > count) {
        break;
      } else if (t < line.last) {
        line.jumps++;
        line.offset += line.last - t;
        t = line.last;
      }
    }
    line.strays += t < line.last;
    events[i].t = line.last = t < line.last ? line.last : t;
  }
  *timeline = line;
  return i;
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
