// Runs the simulated camera over frames, and puts each frame's events in order of time.
#include "film.h"

#include <string.h>

#include "isa.h"

enum { TICK_SHIFT = 3 };  // Times are rounded down to 8 microseconds, which makes sorting cheap.

static void sort_frame(const np_film *f, int64_t count, np_event *sorted) {
  int32_t starts[(NP_MAX_FRAME_US >> TICK_SHIFT) + 2] = {0};
  const int64_t origin = f->frame * f->frame_us;
  for (int64_t i = 0; i < count; i++) starts[((f->unsorted[i].t - origin) >> TICK_SHIFT) + 1]++;
  for (int64_t i = 0; i < f->frame_us >> TICK_SHIFT; i++) starts[i + 1] += starts[i];
  for (int64_t i = 0; i < count; i++) {
    np_event e = f->unsorted[i];
    const int64_t tick = (e.t - origin) >> TICK_SHIFT;
    e.t = origin + (tick << TICK_SHIFT);
    sorted[starts[tick]++] = e;
  }
}

int64_t np_expose(const np_isa *isa, np_film *f, int64_t frames, const np_plane *planes,
                  const np_capsule *capsules, const float *light, const np_event *noise,
                  int64_t noise_count, np_event *events, int64_t room) {
  int64_t written = 0, used = 0;
  for (int64_t i = 0; i < frames && 2 * written < room; i++, f->frame++) {
    const np_plane *now = planes + i * f->planes;
    const int is_still = i && !memcmp(now, now - f->planes, f->planes * sizeof *now);
    const int64_t left = room - written, start_us = f->frame * f->frame_us;
    int64_t count = isa->draw(f, now, is_still, capsules + i * f->capsules, light[i], left);
    for (; used < noise_count && noise[used].t < start_us + f->frame_us; used++) {
      if (count < left && noise[used].t >= start_us) f->unsorted[count++] = noise[used];
    }
    sort_frame(f, count, events + written);
    written += count;
  }
  return written;
}
