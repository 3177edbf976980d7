// Cancels the camera's own motion, and steps the direction-selective neurons on what is left.
#include "field.h"

#include <stdlib.h>

enum {
  TILE_SPIKES = 250,
  MIN_TILE_SPIKES = 5,
  MIN_POPULATION_SPIKES = 3,
  VETO_STEPS = 5,
  SLOW_VETO_STEPS = 3,
};
static const float KEEP = 0.25f;       // of a membrane, after a step
static const float INHIBITION = 1.7f;  // times the population's mean input

np_motion *np_motion_create(int32_t width, int32_t height, int32_t shrink) {
  np_motion *m = calloc(1, sizeof *m);
  if (!m) return NULL;
  m->width = (width + shrink - 1) / shrink, m->height = (height + shrink - 1) / shrink;
  m->shrink = shrink, m->pitch = m->width + 2 * MARGIN;
  m->plane = m->pitch * (m->height + 2 * MARGIN);
  m->across = m->width / CELL + 2, m->down = m->height / CELL + 2;
  const int cells = m->across * m->down;
  m->maps[0] = calloc(2, m->plane), m->maps[1] = calloc(2, m->plane);
  m->currents = calloc(cells, NEURONS), m->cell_spikes = calloc(cells, sizeof *m->cell_spikes);
  m->marks = calloc(cells, sizeof *m->marks), m->queue = calloc(cells, sizeof *m->queue);
  m->populations = calloc(cells, sizeof *m->populations);
  m->votes_across = m->width / VOTE_CELL + 1, m->votes_down = m->height / VOTE_CELL + 1;
  m->votes = calloc(m->votes_across * m->votes_down, sizeof *m->votes);
  np_activity *a = &m->activity;
  a->pitch = m->votes_across + 2 * REGION_REACH;
  a->cells = a->pitch * (m->votes_down + 2 * REGION_REACH);
  a->now = calloc(5 * a->cells, sizeof *a->now);
  a->marks = calloc(2 * a->cells, sizeof *a->marks);
  if (a->now && a->marks && m->votes && m->maps[0] && m->maps[1] && m->currents && m->cell_spikes && m->marks &&
      m->queue && m->populations) {
    a->quick = a->now + a->cells, a->recent = a->quick + a->cells;
    a->long_term = a->recent + a->cells, a->floor = a->long_term + a->cells;
    a->queue = a->marks + a->cells;
    return m;
  }
  np_motion_destroy(m);
  return NULL;
}

void np_motion_destroy(np_motion *m) {
  free(m->maps[0]), free(m->maps[1]), free(m->currents), free(m->cell_spikes);
  free(m->activity.now), free(m->activity.marks);
  free(m->marks), free(m->queue), free(m->populations), free(m->votes), free(m);
}

void np_motion_forget(np_motion *m) {
  for (int i = 0; i < HISTORY; i++) m->frames[i].count = m->frames[i].novel = 0;
  m->step += HISTORY;
}

// Moves points as the camera's turn moves the background, each by its share of a step.
static void turn(const np_ego *ego, float *restrict xs, float *restrict ys, const float *shares,
                 int count) {
  const float fx = (float)ego->fx, fy = (float)ego->fy, cx = (float)ego->cx, cy = (float)ego->cy;
  const float a = (float)ego->turn[0], b = (float)ego->turn[1], c = (float)ego->turn[2];
  const float per_fx = 1 / fx, per_fy = 1 / fy;
  if (!a && !b && !c) return;
  float t[4], q[4];
  for (int k = 0; k < 4; k++) t[k] = (float)ego->sideways[k], q[k] = (float)ego->outward[k];
  // The cubics hold only within the image, which a point may have left.
  const float most = (float)(1.2 * (ego->cx * ego->cx / fx / fx + ego->cy * ego->cy / fy / fy));
  const int is_pinhole = !t[1] && !q[1];
  for (int i = 0; i < count; i++) {
    const float x = (xs[i] - cx) * per_fx, y = (ys[i] - cy) * per_fy,
                share = shares ? shares[i] : 1;
    float inward = a * y - b * x, sideways = 1;
    if (!is_pinhole) {
      const float square = x * x + y * y, s = square < most ? square : most;
      sideways = t[0] + s * (t[1] + s * (t[2] + s * t[3]));
      inward *= q[0] + s * (q[1] + s * (q[2] + s * q[3]));
    }
    xs[i] += share * fx * (x * inward - b * sideways + c * y);
    ys[i] += share * fy * (y * inward + a * sideways - c * x);
  }
}

// Puts the events where they would be at the window's end. Leaves its mark on `seen`.
static void gather(const np_motion *m, const np_ego *ego, int64_t start_us, const np_event *events,
                   int64_t count, uint8_t *seen, np_frame_spikes *out) {
  enum { RUN = 256 };
  const float scale = 1.0f / m->shrink, middle = 0.5f * (m->shrink - 1);
  memset(seen, 0, 2 * m->plane);
  out->count = out->novel = 0;
  for (int64_t next = 0; next < count;) {
    float xs[RUN], ys[RUN], shares[RUN];
    uint8_t on[RUN];
    int held = 0;
    for (; held < RUN && next < count; held++, next++) {
      const np_event e = events[next];
      xs[held] = (e.x - middle) * scale, ys[held] = (e.y - middle) * scale, on[held] = e.on & 1;
      shares[held] = 1 - (float)(e.t - start_us) * (1.0f / WINDOW_US);
    }
    turn(ego, xs, ys, shares, held);
    for (int i = 0; i < held && out->count < MAX_SPIKES; i++) {
      if (!is_inside(m, xs[i], ys[i])) continue;
      uint8_t *mark = seen + index_of(m, xs[i], ys[i], on[i]);
      out->x[out->count] = xs[i], out->y[out->count] = ys[i], out->on[out->count] = on[i];
      out->count += !*mark, *mark = 1;
    }
  }
}

static void draw(const np_motion *m, uint8_t *map, const np_frame_spikes *f, int count) {
  for (int i = 0; i < count; i++) stamp(m, map, f->x[i], f->y[i], f->on[i]);
}

// A background spike vetoes its own pixel and the four beside it.
static void draw_vetoes(const np_motion *m, uint8_t *restrict map, const np_frame_spikes *f) {
  const int pitch = m->pitch;
  for (int i = 0; i < f->count; i++) {
    if (!is_inside(m, f->x[i], f->y[i])) continue;
    uint8_t *at = map + index_of(m, f->x[i], f->y[i], f->on[i]);
    at[-pitch] = at[-1] = at[0] = at[1] = at[pitch] = 1;
  }
}

static float vertex(int before, int peak, int after) {
  const int bend = 2 * peak - before - after;
  return bend > 0 ? 0.5f * (after - before) / bend : 0;
}

// The shift that most spikes have made, to a fraction of a pixel.
static void best_shift(np_tally *t, int best, double *dx, double *dy) {
  const int column = best % SHIFTS, row = best / SHIFTS;
  const uint16_t *s = t->sums + best;
  *dx = STILL - column - (column % (SHIFTS - 1) ? vertex(s[-1], *s, s[1]) : 0);
  *dy = STILL - row - (row % (SHIFTS - 1) ? vertex(s[-SHIFTS], *s, s[SHIFTS]) : 0);
}

// A straight edge excites a ridge of neurons, and tells no shift along itself. Finds the ridge.
static void find_ridge(const np_tally *t, int best, int chance, np_tile *tile) {
  const int cut = (t->sums[best] + chance) / 2;
  float mass = 0, sx = 0, sy = 0, xx = 0, xy = 0, yy = 0;
  for (int i = 0; i < NEURONS; i++) {
    if (t->sums[i] <= cut) continue;
    const float weight = t->sums[i] - cut, x = i % SHIFTS, y = i / SHIFTS;
    mass += weight, sx += weight * x, sy += weight * y;
    xx += weight * x * x, xy += weight * x * y, yy += weight * y * y;
  }
  if (!mass) return;
  const float a = (xx - sx * sx / mass) / mass, b = (xy - sx * sy / mass) / mass;
  const float c = (yy - sy * sy / mass) / mass;
  const float gap = __builtin_sqrtf((a - c) * (a - c) + 4 * b * b);
  const float x = a > c ? gap + a - c : 2 * b, y = a > c ? 2 * b : gap - a + c;
  const float scale = 2 * gap / (a + c + gap + 2) / (__builtin_sqrtf(x * x + y * y) + 1e-6f);
  tile->along_x = scale * x, tile->along_y = scale * y;
}

void np_motion_measure(np_motion *m, const np_ego *ego, int64_t start_us, const np_event *events,
                       int64_t count, np_tile *tiles) {
  enum { TILES = NP_TILES_ACROSS * NP_TILES_DOWN };
  np_frame_spikes *s = &m->scratch;
  const np_frame_spikes *last = frame_of(m, 0);
  memcpy(s->x, last->x, last->count * sizeof *s->x), memcpy(s->on, last->on, last->count);
  memcpy(s->y, last->y, last->count * sizeof *s->y);
  turn(ego, s->x, s->y, NULL, last->count);
  const float zoom = (float)ego->travel[2], cx = (float)ego->cx, cy = (float)ego->cy;
  for (int i = 0; i < last->count && zoom; i++) {
    s->x[i] += zoom * (s->x[i] - cx), s->y[i] += zoom * (s->y[i] - cy);
  }
  memset(m->maps[0], 0, 2 * m->plane);
  draw(m, m->maps[0], s, last->count);
  gather(m, ego, start_us, events, count, m->maps[1], s);
  np_tally tallies[TILES] = {0};
  memset(tiles, 0, TILES * sizeof *tiles);
  for (int i = 0; i < s->count; i += s->count / (TILES * TILE_SPIKES / 2) + 1) {
    const int tile = (int)s->y[i] * NP_TILES_DOWN / m->height * NP_TILES_ACROSS +
                     (int)s->x[i] * NP_TILES_ACROSS / m->width;
    if (tallies[tile].spikes >= TILE_SPIKES) continue;
    tally(m, tallies + tile, m->maps[0] + index_of(m, s->x[i], s->y[i], s->on[i]));
    tiles[tile].x += s->x[i], tiles[tile].y += s->y[i];
  }
  for (int tile = 0; tile < TILES; tile++) {
    np_tally *t = tallies + tile;
    if (t->spikes < MIN_TILE_SPIKES) continue;
    const int best = winner(t);
    int total = 0;
    for (int i = 0; i < NEURONS; i++) total += t->sums[i];
    tiles[tile].x /= t->spikes, tiles[tile].y /= t->spikes;
    best_shift(t, best, &tiles[tile].dx, &tiles[tile].dy);
    const int above_chance = t->sums[best] - total / NEURONS;
    tiles[tile].spikes =
        above_chance * above_chance > 9 * HIT * total / NEURONS + 30 ? t->spikes : 0;
    if (tiles[tile].spikes) find_ridge(t, best, total / NEURONS, tiles + tile);
  }
}

// Background at any distance beyond the nearest comes from somewhere along one line.
static int is_explained(const np_motion *m, const np_ego *ego, float x, float y, int on) {
  const float dx = (float)((x - ego->cx) * ego->travel[2] - ego->fx * ego->travel[0]);
  const float dy = (float)((y - ego->cy) * ego->travel[2] - ego->fy * ego->travel[1]);
  const float length = __builtin_sqrtf(dx * dx + dy * dy);
  const int probes = length < 2 * STILL ? (int)(length + 0.5f) : 2 * STILL;
  for (int i = 0; i <= probes; i++) {
    const float share = i ? i / length : 0, px = x - share * dx, py = y - share * dy;
    if (is_inside(m, px, py) && m->maps[0][index_of(m, px, py, on)]) return 1;
  }
  return 0;
}

// Earlier spikes that moved with the background veto this step's. The rest go to the front.
static void veto(np_motion *m, const np_ego *ego, int steps) {
  np_frame_spikes *now = frame_of(m, 0);
  memset(m->maps[0], 0, 2 * m->plane);
  for (int age = 1; age <= steps; age++) {
    draw_vetoes(m, m->maps[0], frame_of(m, age));
  }
  // What has just come into view has no past to explain it. A busy background needs a longer one,
  // as each step then holds only a part of its spikes.
  np_ego back = *ego;
  for (int i = 0; i < 3; i++) back.turn[i] *= -1 - 2.0 * now->count / MAX_SPIKES;
  np_frame_spikes *from = &m->scratch;
  memcpy(from->x, now->x, now->count * sizeof *now->x);
  memcpy(from->y, now->y, now->count * sizeof *now->y);
  turn(&back, from->x, from->y, NULL, now->count);
  for (int i = 0; i < now->count; i++) {
    const float x = now->x[i], y = now->y[i];
    const uint8_t on = now->on[i];
    if (!is_inside(m, from->x[i], from->y[i]) || is_explained(m, ego, x, y, on)) continue;
    const int to = now->novel++;
    now->x[i] = now->x[to], now->y[i] = now->y[to], now->on[i] = now->on[to];
    now->x[to] = x, now->y[to] = y, now->on[to] = on;
  }
}

// Steps the population over the 2x2 cells from `cell`. Returns its highest membrane.
static int integrate(np_motion *m, int cell) {
  np_population *p = m->populations + cell;
  const uint8_t *a = m->currents + cell * NEURONS, *b = a + m->across * NEURONS;
  int16_t input[NEURONS], highest = 0;
  int total = 0;
  float kept = m->step - p->step > 4 ? 0 : 1;
  for (int64_t i = p->step; kept && i < m->step; i++) kept *= KEEP;
  p->step = m->step;
  for (int i = 0; i < NEURONS; i++)
    total += input[i] = a[i] + a[NEURONS + i] + b[i] + b[NEURONS + i];
  // The population inhibits itself by what chance gives each neuron.
  const int16_t chance = (int16_t)(total / NEURONS * INHIBITION), leak = (int16_t)(kept * 32767);
  for (int i = 0; i < NEURONS; i++) {
    const int16_t v = (int16_t)((p->membranes[i] * 2 * leak >> 16) + input[i] - chance);
    p->membranes[i] = v < 0 ? 0 : v;
    highest = v > highest ? v : highest;
  }
  return highest;
}

// Joins firing populations that touch. Marks each one's cells with its group's number, from 1.
static int group(np_motion *m, np_blob *blobs, double threshold) {
  int groups = 0;
  for (int seed = 0; seed < m->across * m->down && groups < NP_MAX_BLOBS; seed++) {
    if (m->marks[seed] >= 0) continue;
    int size = 0, highest = -m->marks[seed];
    m->marks[seed] = ++groups, m->queue[size++] = seed;
    for (int i = 0; i < size; i++) {
      for (int k = 0; k < 9; k++) {
        const int next = m->queue[i] + (k / 3 - 1) * m->across + k % 3 - 1;
        if (next < 0 || m->marks[next] >= 0) continue;
        highest = -m->marks[next] > highest ? -m->marks[next] : highest;
        m->marks[next] = groups, m->queue[size++] = next;
      }
    }
    blobs[groups - 1] = (np_blob){1e9, 1e9, -1e9, -1e9, 0, 0, highest / threshold};
  }
  return groups;
}

static int group_at(const np_motion *m, int cell) {
  for (int k = 0; k < 4; k++) {
    const int corner = cell - k / 2 * m->across - k % 2;
    if (corner >= 0 && m->marks[corner] > 0) return m->marks[corner];
  }
  return 0;
}

// A group's shift is the one that most of its spikes made, and its box holds those that made it.
static void outline(np_motion *m, np_blob *blobs, int groups) {
  const np_frame_spikes *now = frame_of(m, 0);
  np_tally tallies[NP_MAX_BLOBS];
  int best[NP_MAX_BLOBS];
  memset(tallies, 0, groups * sizeof *tallies);
  for (int pass = 0; pass < 2; pass++) {
    for (int i = 0; i < now->novel; i++) {
      const float x = now->x[i], y = now->y[i];
      const int g = group_at(m, cell_of(m, x, y)) - 1;
      if (g < 0) continue;
      const uint8_t *at = m->maps[1] + index_of(m, x, y, now->on[i]);
      if (!pass) {
        if (tallies[g].spikes < 4000) tally(m, tallies + g, at);
      } else if (at[(best[g] / SHIFTS - STILL) * m->pitch + best[g] % SHIFTS - STILL]) {
        np_blob *b = blobs + g;
        b->left = x < b->left ? x : b->left, b->right = x > b->right ? x : b->right;
        b->top = y < b->top ? y : b->top, b->bottom = y > b->bottom ? y : b->bottom;
      }
    }
    for (int g = 0; g < groups && !pass; g++) {
      best[g] = winner(tallies + g);
      best_shift(tallies + g, best[g], &blobs[g].dx, &blobs[g].dy);
    }
  }
}

// Steps the neurons on the spikes of the newest frame that the background does not explain.
static int respond(np_motion *m, double threshold, np_blob *blobs) {
  const np_frame_spikes *now = frame_of(m, 0), *last = frame_of(m, 1);
  memset(m->maps[1], 0, 2 * m->plane);
  draw(m, m->maps[1], last, last->novel);
  const int cells = m->across * m->down;
  for (int i = 0; i < now->novel; i++) {
    const int cell = cell_of(m, now->x[i], now->y[i]);
    if (m->cell_spikes[cell] >= 63) continue;
    m->cell_spikes[cell]++;
    excite(m, m->currents + cell * NEURONS,
           m->maps[1] + index_of(m, now->x[i], now->y[i], now->on[i]));
  }
  for (int cell = 0; cell < cells; cell++) {
    const uint16_t *n = m->cell_spikes + cell;
    m->marks[cell] = 0;
    if (cell % m->across == m->across - 1 || cell >= cells - m->across) continue;
    if (n[0] + n[1] + n[m->across] + n[m->across + 1] < MIN_POPULATION_SPIKES) continue;
    const int highest = integrate(m, cell);
    if (highest >= threshold) m->marks[cell] = -highest;
  }
  for (int cell = 0; cell < cells; cell++) {
    if (m->cell_spikes[cell]) memset(m->currents + cell * NEURONS, 0, NEURONS);
    m->cell_spikes[cell] = 0;
  }
  const int groups = group(m, blobs, threshold);
  outline(m, blobs, groups);
  return groups;
}

int64_t np_motion_step(np_motion *m, const np_ego *ego, int64_t start_us, const np_event *events,
                       int64_t count, double threshold, np_blob *blobs) {
  m->step++;
  for (int age = 1; age < HISTORY; age++) {
    turn(ego, frame_of(m, age)->x, frame_of(m, age)->y, NULL, frame_of(m, age)->count);
  }
  gather(m, ego, start_us, events, count, m->maps[1], frame_of(m, 0));
  veto(m, ego, VETO_STEPS);
  return respond(m, threshold, blobs);
}

int64_t np_motion_slow_step(np_motion *m, np_motion *quick, const np_ego *ego, double threshold,
                            np_blob *blobs) {
  m->step++;
  np_ego half = *ego;  // `turn` is right only for small angles.
  for (int i = 0; i < 3; i++) half.turn[i] /= 2;
  for (int k = 0; k < 2 * SLOW_VETO_STEPS; k++) {
    np_frame_spikes *f = frame_of(m, 1 + k / 2);
    turn(&half, f->x, f->y, NULL, f->count);
  }
  np_frame_spikes *out = frame_of(m, 0);
  out->count = out->novel = 0;
  memset(m->maps[1], 0, 2 * m->plane);
  for (int age = 0; age < NP_SLOW_STEPS; age++) {
    const np_frame_spikes *f = frame_of(quick, age);
    for (int i = 0; i < f->count && out->count < MAX_SPIKES; i++) {
      if (!is_inside(m, f->x[i], f->y[i])) continue;
      uint8_t *mark = m->maps[1] + index_of(m, f->x[i], f->y[i], f->on[i]);
      out->x[out->count] = f->x[i], out->y[out->count] = f->y[i], out->on[out->count] = f->on[i];
      out->count += !*mark, *mark = 1;
    }
  }
  if (out->count == MAX_SPIKES) {  // Too busy: the background would explain anything.
    out->count = 0;
    return -1;
  }
  veto(m, ego, SLOW_VETO_STEPS);
  return respond(m, threshold, blobs);
}
