// The noise filter. docs/internals/events.md describes its tests.
#include <stdlib.h>
#include <string.h>

#include "events.h"
#include "isa.h"

enum {
  PERIOD_US = 250000,      // between reviews of the whole sensor
  FIRST_PERIOD_US = 8000,  // it doubles up to that, for a quick first guess
  MIN_HALF_LIFE_US = 4000,
  MAX_HALVINGS = 90,  // within a float's range
  TILE_SHIFT = 3,
  BRIEF_HALF_LIFE_US = 1024,
  LASTING_HALF_LIFE_US = 65536,
  HOT = 0x8000,  // The other bits of a pixel's activity count its events.
  HOT_SUPPORT = 3,
  PIXELS_PER_EVENT = 4096,  // of reviewing, at the most: time that leaps must not stall the filter
  HISTOGRAM = 1024,
  RUN = 32,  // events
};
static const double DECAY = 0.875;
// The half-life is the time in which a background pixel has this many events.
static const double EVENTS_PER_HALF_LIFE = 0.05;
// What an event of the same tile and polarity adds to the support, briefly and for long. The first
// tells a fast edge from its trail. The second finds a faint one, whose events are far apart.
static const float BRIEF_SUPPORT = 0.7f, LASTING_SUPPORT = 0.07f, MOST_LASTING = 0.7f;
// The unit of `min_support`: what a fresh event close by gives, on average over the polarities.
static const float FRESH_SUPPORT = 1.4f;
// The weights of three cells along an axis, for a pixel in the first and the second half of its
// own.
static const quad WEIGHTS[2] = {{0.4f, 1, 0.2f}, {0.2f, 1, 0.4f}};

// The events of one polarity in 8x8 pixels, less the hot ones.
typedef struct {
  float brief, lasting;  // support, as it was at `last_us`
  float activity;
  uint32_t last_us;
} np_tile;

struct np_noise {
  np_noise_settings settings;
  np_noise_report report;
  int64_t pitch, pixels, cell_pitch, cell_count, tiles_across, tile_count;
  // The fading count of events in 2x2 pixels. Rather than all of them shrinking, the
  // weight of a new event grows, and each review takes that growth back out.
  float *cells;
  uint16_t *activity;  // This and `cells` have a margin of one all round.
  uint32_t *resting_until;
  np_tile (*tiles)[2];
  float bar;       // `min_support`, raised for the lasting support that the background gives
  float most_lasting;  // that counts, or all noise would pass in the wake of a thing
  int64_t growth;  // of a float's bits in a microsecond
  int64_t last_us, reviewed_us, next_review_us, stale_after_us, unreviewed_events, age_us;
  double span_s;  // the time that the activities stand for
  int started;
};

static void set_half_life(np_noise *f, double us) {
  if (us > f->settings.max_half_life_us) us = f->settings.max_half_life_us;
  f->report.half_life_us = us < MIN_HALF_LIFE_US ? MIN_HALF_LIFE_US : us;
  f->growth = (int64_t)((1 << 23) / f->report.half_life_us);
  f->stale_after_us = (int64_t)(MAX_HALVINGS * f->report.half_life_us);
}

static void set_bar(np_noise *f) {
  const double full_us = 2 * LASTING_HALF_LIFE_US;  // `left_after` starts at half an octave's slope.
  const double remembered_s = (f->age_us < full_us ? f->age_us : full_us) / 1e6;
  const double events = f->report.background_hz * (1 << 2 * TILE_SHIFT) / 2 * remembered_s;
  f->bar = (float)(f->settings.min_support * (FRESH_SUPPORT + LASTING_SUPPORT * events / 2));
  f->most_lasting = (float)(MOST_LASTING + 1.3 * LASTING_SUPPORT * events);
}

// Doubles with each half-life since the last review, in a straight line between powers of two.
NP_INLINE float weight_at(const np_noise *f, int64_t now_us) {
  const uint64_t steps = (uint64_t)(now_us - f->reviewed_us) * f->growth;
  const uint32_t bits = (127 << 23) + (steps < MAX_HALVINGS << 23 ? steps : MAX_HALVINGS << 23);
  float weight;
  memcpy(&weight, &bits, sizeof weight);
  return weight;
}

// The reverse of that, for a count that has rested so long.
NP_INLINE float left_after(uint32_t us, uint32_t half_life_us) {
  const uint32_t longest = 30 * half_life_us;
  const uint32_t bits = (127 << 23) - (us < longest ? us : longest) * ((1 << 23) / half_life_us);
  float share;
  memcpy(&share, &bits, sizeof share);
  return share;
}

np_noise *np_noise_create(const np_noise_settings *settings) {
  np_noise *f = calloc(1, sizeof *f);
  if (!f) return NULL;
  const int width = settings->width, height = settings->height;
  f->settings = *settings;
  f->pitch = width + 2;
  f->pixels = f->pitch * (height + 2);
  f->cell_pitch = width / 2 + 4;
  f->cell_count = f->cell_pitch * (height / 2 + 3);
  f->tiles_across = (width + 7) >> TILE_SHIFT;
  f->tile_count = f->tiles_across * ((height + 7) >> TILE_SHIFT);
  f->cells = calloc(f->cell_count, sizeof *f->cells);
  f->activity = calloc(f->pixels, sizeof *f->activity);
  f->resting_until = calloc(f->pixels, sizeof *f->resting_until);
  f->tiles = calloc(f->tile_count, sizeof *f->tiles);
  if (!f->cells || !f->activity || !f->resting_until || !f->tiles) {
    np_noise_destroy(f);
    return NULL;
  }
  set_half_life(f, settings->max_half_life_us);
  set_bar(f);
  return f;
}

void np_noise_destroy(np_noise *f) {
  free(f->cells);
  free(f->activity);
  free(f->resting_until);
  free(f->tiles);
  free(f);
}

void np_noise_read(const np_noise *f, np_noise_report *report) { *report = f->report; }

static void fade_cells(np_noise *f, float factor) {
  float *cells = f->cells;
  const int64_t count = f->cell_count;
  for (int64_t i = 0; i < count; i++) {
    const float faded = cells[i] * factor;
    cells[i] = faded < 1e-6f ? 0 : faded;  // Denormal numbers are slow.
  }
}

// The median tile's events for each pixel and second: a moving thing covers too few to matter.
static double background_hz(const np_noise *f) {
  int64_t histogram[HISTOGRAM] = {0}, rank = f->tile_count / 2;
  for (int64_t i = 0; i < f->tile_count; i++) {
    const float root = 4 * __builtin_sqrtf(f->tiles[i][0].activity + f->tiles[i][1].activity);
    histogram[root < HISTOGRAM - 1 ? (int)(root + 0.5f) : HISTOGRAM - 1]++;
  }
  int bin = 0;
  while ((rank -= histogram[bin]) >= 0) bin++;
  return bin * bin / 16.0 / (1 << 2 * TILE_SHIFT) / f->span_s;
}

// The mean activity of the neighbours but the busiest, as hot pixels may come in pairs.
static int surrounding_activity(const uint16_t *pixel, int64_t pitch) {
  int sum = 0, most = 0;
  for (int i = 0; i < 9; i++) {
    const int other = i == 4 ? 0 : pixel[(i / 3 - 1) * pitch + i % 3 - 1] & ~HOT;
    sum += other;
    most = other > most ? other : most;
  }
  return (sum - most) / 7;
}

static void mark_hot_pixels(np_noise *f) {
  const double usual = 10 * f->report.background_hz, least = f->settings.hot_hz;
  const double events = 20 + (usual > least ? usual : least) * f->span_s;
  const uint16_t limit = events < HOT - 1 ? (uint16_t)events : HOT - 1;
  f->report.hot_pixels = 0;
  for (int y = 0; y < f->settings.height; y++) {
    uint16_t *row = f->activity + (y + 1) * f->pitch + 1, any = 0;
    const int width = f->settings.width;
    for (int x = 0; x < width; x++) any |= row[x] >= limit;
    for (int x = 0; any && x < width; x++) {
      if (row[x] < limit) continue;
      // It takes more to become hot than to stay so.
      const int count = row[x] & ~HOT, was_hot = row[x] >= HOT;
      const int hot = count >= (was_hot ? limit / 2 : limit) &&
                      count > (was_hot ? 2 : 8) * surrounding_activity(row + x, f->pitch);
      row[x] = (uint16_t)(count | (hot ? HOT : 0));
      f->report.hot_pixels += hot;
    }
  }
}

static void decay(np_noise *f) {
  uint16_t *activity = f->activity;
  const int64_t pixels = f->pixels;
  for (int64_t i = 0; i < pixels; i++) activity[i] -= (uint16_t)((activity[i] & ~HOT) + 7) >> 3;
  for (int64_t i = 0; i < 2 * f->tile_count; i++) {
    float *count = &f->tiles[i / 2][i % 2].activity;
    *count = *count < 1e-3f ? 0 : *count * (float)DECAY;
  }
  f->span_s *= DECAY;
}

static void review(np_noise *f, int64_t now_us) {
  const int is_fresh = !f->started || now_us < f->last_us;
  fade_cells(f, is_fresh ? 0 : 1 / weight_at(f, now_us));
  if (!is_fresh) {
    const int64_t elapsed = now_us - f->reviewed_us;
    const int64_t counted = elapsed < 8 * PERIOD_US ? elapsed : 8 * PERIOD_US;
    f->age_us += counted;
    f->span_s += counted / 1e6;
    f->report.background_hz = background_hz(f);
    set_half_life(f, 1e6 * EVENTS_PER_HALF_LIFE / (f->report.background_hz + 1e-3));
    set_bar(f);
    if (f->settings.hot_hz > 0) mark_hot_pixels(f);
    // While calibrating, all that was seen counts alike. After that, the past fades.
    if (f->age_us >= f->settings.calibration_us) f->report.calibrated = 1, decay(f);
  }
  f->started = 1;
  f->reviewed_us = now_us;
  const int64_t period = f->age_us < FIRST_PERIOD_US ? FIRST_PERIOD_US : f->age_us;
  f->next_review_us = now_us + (period < PERIOD_US ? period : PERIOD_US);
  f->unreviewed_events = 0;
}

// The weighted sum of 3x3 cells.
NP_INLINE float support_at(const float *corner, int64_t pitch, const np_event e) {
  const quad down = WEIGHTS[e.y & 1];
  const quad columns = *(const quad *)corner * down[0] + *(const quad *)(corner + pitch) +
                       *(const quad *)(corner + 2 * pitch) * down[2];
  const quad terms = columns * WEIGHTS[e.x & 1];
  return terms[0] + terms[1] + terms[2];
}

// `until_us` is 0 for a pixel that has not fired.
NP_INLINE int is_refractory(uint32_t *until_us, int64_t now_us, uint32_t period_us) {
  if (*until_us - (uint32_t)now_us - 1 < period_us && *until_us) return 1;
  *until_us = (uint32_t)now_us + period_us;
  return 0;
}

// Where the filter keeps what it knows of an event's surroundings.
typedef struct {
  np_tile *tile;
  uint16_t *activity;
  float *corner;  // the first of 3x3 cells
} np_place;

NP_INLINE np_place place_of(const np_noise *f, const np_event e) {
  const int64_t x = e.x, y = e.y;
  return (np_place){&f->tiles[(y >> TILE_SHIFT) * f->tiles_across + (x >> TILE_SHIFT)][e.on & 1],
                    f->activity + (y + 1) * f->pitch + x + 1,
                    f->cells + (y >> 1) * f->cell_pitch + (x >> 1)};
}

NP_INLINE int is_on_sensor(const np_noise *f, const np_event e) {
  return e.x < f->settings.width && e.y < f->settings.height;
}

// Counts an event in, and tells whether it passes.
NP_INLINE int passes(const np_noise *f, np_noise_report *report, const np_event e, np_place at,
                     int is_stale) {
  const uint16_t held = *at.activity;
  *at.activity = held + ((held & ~HOT) < HOT - 1);
  const uint32_t rest_us = f->settings.refractory_us;
  if (rest_us && is_refractory(f->resting_until + (at.activity - f->activity), e.t, rest_us)) {
    report->refractory++;
    return 0;
  }
  if (is_stale) {  // So quiet that a review is overdue.
    report->unsupported += f->settings.min_support > 0;
    return f->settings.min_support == 0;
  }
  const uint32_t rested_us = (uint32_t)e.t - at.tile->last_us;
  const float brief = at.tile->brief * left_after(rested_us, BRIEF_HALF_LIFE_US);
  const float lasting = at.tile->lasting * left_after(rested_us, LASTING_HALF_LIFE_US);
  const float weight = weight_at(f, e.t);
  const float lacking = f->bar - brief - (lasting < f->most_lasting ? lasting : f->most_lasting);
  if (held >= HOT) {  // It supports nobody, and passes only in the thick of real motion.
    const float needed = lacking > HOT_SUPPORT ? lacking : HOT_SUPPORT;
    const int supported = support_at(at.corner, f->cell_pitch, e) >= needed * weight;
    report->hot += !supported;
    return supported;
  }
  *at.tile = (np_tile){brief + BRIEF_SUPPORT, lasting + LASTING_SUPPORT, at.tile->activity + 1,
                       (uint32_t)e.t};
  // In a flood the tile is mostly enough, which spares reading the cells.
  const int supported = lacking <= 0 || support_at(at.corner, f->cell_pitch, e) >= lacking * weight;
  at.corner[f->cell_pitch + 1] += weight;
  report->unsupported += !supported;
  return supported;
}

// Filters the events from `*next` up to the first that is off the sensor or may be due a review.
// It asks for all their memory first, so that the waits for it overlap.
static int64_t filter_run(np_noise *restrict f, np_event *restrict events, int64_t *next,
                          int64_t end, int64_t kept) {
  np_place places[RUN];
  const np_event *run = events + *next;
  const int64_t stale_us = f->reviewed_us + f->stale_after_us;
  const int64_t until_us = stale_us < f->next_review_us ? stale_us : f->next_review_us;
  const int64_t longest = end - *next < RUN ? end - *next : RUN;
  int64_t count = 0;
  do {
    const np_place at = places[count] = place_of(f, run[count]);
    __builtin_prefetch(at.tile), __builtin_prefetch(at.activity);
    __builtin_prefetch(at.corner + f->cell_pitch + 1);
  } while (++count < longest && is_on_sensor(f, run[count]) && run[count].t < until_us &&
           run[count].t >= run[count - 1].t);
  const int is_stale = run->t >= stale_us;
  f->last_us = run[count - 1].t, f->unreviewed_events += count, *next += count;
  np_noise_report report = f->report;
  for (int64_t i = 0; i < count; i++) {
    const int is_kept = passes(f, &report, run[i], places[i], is_stale);
    memmove(events + kept, run + i, sizeof *run);
    kept += is_kept;
  }
  f->report = report;
  return kept;
}

int64_t np_noise_filter(np_noise *f, np_event *events, int64_t count) {
  const int64_t quota = f->pixels / PIXELS_PER_EVENT;
  int64_t kept = 0;
  for (int64_t next = 0; next < count;) {
    const np_event e = events[next];
    if (!is_on_sensor(f, e)) {
      next++;
      continue;
    }
    const int is_due = e.t >= f->next_review_us || e.t < f->last_us;
    if ((is_due && f->unreviewed_events >= quota) || !f->started) review(f, e.t);
    kept = filter_run(f, events, &next, count, kept);
  }
  return kept;
}
