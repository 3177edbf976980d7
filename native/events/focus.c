#include "focus.h"

#include <stdlib.h>
#include <string.h>

#include "isa.h"

enum {
  GRID = 44,  // cells along the sensor's longer side, at most
  PITCH = 48,
  CELLS = PITCH * (GRID + 2),  // with a margin all round
  ORIGIN = PITCH + 1,
  TILES = 5,
  MAX_COUNT = 3,
  FORGET_WINDOWS = 50,
  MIN_EVENTS = 4,
  MEMORY = 32,   // windows
  SPIKES = 120,  // in the busiest windows, whatever the sensor's size and gain
  ECHO_THINNING = 3,
  SURROUND_SPIKES = 36,
  SURROUND_ZOOM = 4,
  SURROUND_REACH = NP_CROP / 2 - 2,  // what lies farther out is drawn here
  PATH_WINDOWS = 144,
  NEW_PATH_WINDOWS = 48,
  PATH_STRIDE = 4,   // windows between the points that are drawn
  PATH_SPIKES = 10,  // a window with fewer leaves no point
};
// What is left of each memory after a window.
static const float KEEP_FAST = 0.6f, KEEP_USUAL = 0.975f, KEEP_TRAIL = 0.93f, KEEP_PEAK = 0.97f;
// Earlier spikes, drawn where they were on the sensor, show the path that the crop has followed.
static const int ECHO_AGES[NP_ECHOES] = {3, 7, 13, 22};
static const float MIN_ENERGY = 3, SIDE_IN_SIGMAS = 7.6f;
// A cell is expected to hold GAIN times its usual share, or BESIDE that of a neighbour. In units of
// the clutter, that is FLOOR more, and CAP at most: so a fixed camera's wave is never explained
// away.
static const float GAIN = 2.2f, BESIDE = 0.6f, FLOOR = 0.1f, CAP = 6;
// The crop follows the trail within REACH sides and over CUT of its peak, or leaves for a peak that
// is JUMP times higher.
static const float REACH = 0.85f, CUT = 0.15f, JUMP = 1.5f;
// The path shrinks outwards: a point this many sides away is 70% of the way to the rim.
static const float PATH_SIDES = 0.8f;

typedef struct {
  int64_t window, count;
  uint16_t x[SPIKES + 2], y[SPIKES + 2];
} np_echo;

typedef struct {
  int64_t until;  // the first window that has forgotten it
  float x, y;
} np_path_point;

struct np_focus {
  np_focus_report *report;
  int width, height, cell, across, down, is_locked;
  int64_t window, age;
  float x, y, side, peak_energy, owed, owed_around;
  float left, top, right, bottom;  // of what may be followed
  float now[CELLS], fast[CELLS], usual[CELLS], expected[CELLS], share[CELLS], trail[CELLS];
  uint16_t column_of[2048], row_of[2048];
  np_echo echoes[MEMORY];
  np_path_point path[PATH_WINDOWS];
  uint8_t voxels[NP_CROP * NP_CROP * NP_CROP_CHANNELS];
};

NP_INLINE float lesser(float a, float b) { return a < b ? a : b; }
NP_INLINE float greater(float a, float b) { return a > b ? a : b; }
NP_INLINE float flushed(float v) { return v < 1e-4f ? 0 : v; }  // Denormal numbers are slow.

np_focus *np_focus_create(int32_t width, int32_t height, np_focus_report *report) {
  np_focus *f = calloc(1, sizeof *f);
  if (!f) return NULL;
  f->report = report, f->width = width, f->height = height;
  np_focus_confine(f, 0, 0, 1e9f, 1e9f);
  f->cell = ((width > height ? width : height) + GRID - 1) / GRID;
  f->across = (width + f->cell - 1) / f->cell, f->down = (height + f->cell - 1) / f->cell;
  for (int x = 0; x < width; x++) f->column_of[x] = (uint16_t)(x / f->cell);
  for (int y = 0; y < height; y++) f->row_of[y] = (uint16_t)(ORIGIN + y / f->cell * PITCH);
  *report = (np_focus_report){0, 0, 0, 0, f->cell, f->across, f->down};
  return f;
}

void np_focus_destroy(np_focus *f) { free(f); }

void np_focus_confine(np_focus *f, float left, float top, float right, float bottom) {
  f->left = left, f->top = top, f->right = right, f->bottom = bottom;
}

NP_INLINE int may_follow(const np_focus *f, float x, float y) {
  return x >= f->left && x <= f->right && y >= f->top && y <= f->bottom;
}

void np_focus_saliency(const np_focus *f, float *map) {
  for (int y = 0; y < f->down; y++) {
    memcpy(map + y * f->across, f->trail + ORIGIN + y * PITCH, f->across * sizeof *map);
  }
}

static void skip_windows(np_focus *f, int64_t windows) {
  float fast = 1, usual = 1, trail = 1;
  for (int64_t i = 0; i < windows && i < FORGET_WINDOWS; i++) {
    fast *= KEEP_FAST, usual *= KEEP_USUAL, trail *= KEEP_TRAIL;
  }
  if (windows < 0 || windows >= FORGET_WINDOWS) {
    fast = usual = trail = 0, f->is_locked = f->age = 0;
    memset(f->path, 0, sizeof f->path);
  }
  for (int i = 0; i < CELLS; i++) f->fast[i] *= fast, f->usual[i] *= usual, f->trail[i] *= trail;
  f->peak_energy *= usual;
}

// The busiest cell of a middling tile: near 0 unless the whole picture moves or flickers.
static float clutter(const np_focus *f) {
  float busiest[TILES * TILES];
  for (int tile = 0; tile < TILES * TILES; tile++) {
    const int tx = tile % TILES, ty = tile / TILES;
    float most = 0;
    for (int y = ty * f->down / TILES; y < (ty + 1) * f->down / TILES; y++) {
      for (int x = tx * f->across / TILES; x < (tx + 1) * f->across / TILES; x++) {
        most = greater(most, f->fast[ORIGIN + y * PITCH + x]);
      }
    }
    int at = tile;
    for (; at && busiest[at - 1] > most; at--) busiest[at] = busiest[at - 1];
    busiest[at] = most;
  }
  return busiest[TILES * TILES / 2 + 1];
}

// Sixteen running sums, so that the loop can be vectorised without changing its result.
static float sum_of_least(const float *a, const float *b, float b_factor) {
  float sums[16] = {0}, total = 0;
  for (int i = 0; i < CELLS; i += 16) {
    for (int k = 0; k < 16; k++) sums[k] += lesser(a[i + k], b_factor * b[i + k]);
  }
  for (int k = 0; k < 16; k++) total += sums[k];
  return total;
}

// A cell's events are salient as far as they exceed its usual share of the sensor's activity.
static void weigh_cells(np_focus *f) {
  const float learn = greater(1 - KEEP_USUAL, 1.0f / ++f->age);
  for (int i = 0; i < CELLS; i++) {
    f->fast[i] = flushed(KEEP_FAST * f->fast[i] + (1 - KEEP_FAST) * f->now[i]);
  }
  const float limit = CAP * clutter(f), usual = sum_of_least(f->usual, f->usual, 1) + 1e-3f;
  const float rough = sum_of_least(f->fast, f->fast, 1) / usual;
  const float gain = GAIN * sum_of_least(f->fast, f->usual, 3 * rough) / usual;
  for (int i = ORIGIN; i < CELLS - ORIGIN; i++) {
    const float *u = f->usual + i;
    const float beside = greater(greater(u[-1], u[1]), greater(u[-PITCH], u[PITCH]));
    f->expected[i] = lesser(limit, gain * greater(u[0], BESIDE * beside) + FLOOR * limit);
  }
  for (int i = 0; i < CELLS; i++) {
    f->share[i] = greater(f->fast[i] - f->expected[i], 0) / (f->fast[i] + 1e-6f);
    // Favouring busy cells picks a quick hand out of a body that drifts with the camera.
    const float salient = f->share[i] * f->now[i] * f->share[i] * f->fast[i];
    f->trail[i] = flushed(KEEP_TRAIL * f->trail[i] + salient);
    f->usual[i] = flushed(f->usual[i] + learn * (lesser(f->fast[i], limit) - f->usual[i]));
  }
}

// Moves the crop to the centre of the trail near it. Returns the side that its spread asks for.
static float shift_to_mean(np_focus *f, float floor) {
  float mass = 0, sx = 0, sy = 0, squares = 0;
  const float reach = 1 / (REACH * REACH * f->side * f->side), middle = 0.5f * (f->cell - 1);
  for (int y = 0; y < f->down; y++) {
    const float dy = y * f->cell + middle - f->y;
    if (dy * dy * reach >= 1) continue;
    for (int x = 0; x < f->across; x++) {
      const float held = f->trail[ORIGIN + y * PITCH + x] - floor;
      if (held <= 0) continue;
      const float dx = x * f->cell + middle - f->x, square = dx * dx + dy * dy;
      const float weight = held * greater(1 - square * reach, 0);
      mass += weight, sx += weight * dx, sy += weight * dy, squares += weight * square;
    }
  }
  if (mass <= 0) return f->side;
  sx /= mass, sy /= mass;
  f->x += sx, f->y += sy;
  const float variance = (squares / mass - sx * sx - sy * sy) / 2 + f->cell * f->cell / 12.0f;
  const float side = SIDE_IN_SIGMAS * __builtin_sqrtf(greater(variance, 0));
  return greater(lesser(side, 1.5f * GRID * f->cell), greater(NP_CROP, 4 * f->cell));
}

static void follow(np_focus *f) {
  float best = 0, inside = 0, best_x = 0, best_y = 0;
  for (int y = 0; y < f->down; y++) {
    const float py = (y + 0.5f) * f->cell;
    for (int x = 0; x < f->across; x++) {
      const float *t = f->trail + ORIGIN + y * PITCH + x, px = (x + 0.5f) * f->cell;
      const float level = (2 * t[0] + t[-1] + t[1] + t[-PITCH] + t[PITCH]) / 6;
      if (!may_follow(f, px, py)) continue;
      if (level > best) best = level, best_x = px, best_y = py;
      if (level > inside &&
          2 * greater(__builtin_fabsf(px - f->x), __builtin_fabsf(py - f->y)) < f->side) {
        inside = level;
      }
    }
  }
  if (!f->is_locked || best > JUMP * inside) {
    f->x = best_x, f->y = best_y, f->side = greater(NP_CROP, 6 * f->cell), f->is_locked = 1;
    for (int i = 0; i < 4; i++) f->side = shift_to_mean(f, CUT * best);
  } else {
    const float wanted = shift_to_mean(f, CUT * inside);
    // It shrinks slowly as a wave turns, but quickly from a whole body to its hand.
    f->side += (wanted > f->side          ? 0.3f
                : wanted < 0.6f * f->side ? 0.2f
                                          : 0.04f) *
               (wanted - f->side);
  }
}

NP_INLINE float crop_place(float offset, float scale) { return offset * scale + NP_CROP / 2; }

// With no branch, as events come in no order.
NP_INLINE int is_in_crop(const np_focus *f, float scale, int x, int y) {
  const float u = crop_place(x - f->x, scale), v = crop_place(y - f->y, scale);
  return (lesser(u, v) >= 0) & (greater(u, v) < NP_CROP);
}

// The index of the first channel of a pixel in the crop.
NP_INLINE int voxel_of(const np_focus *f, float scale, int x, int y) {
  const int u = (int)crop_place(x - f->x, scale), v = (int)crop_place(y - f->y, scale);
  return (v * NP_CROP + u) * NP_CROP_CHANNELS;
}

NP_INLINE int64_t add_spike(np_focus *f, int voxel, uint32_t *indices, int64_t found) {
  if (!f->voxels[voxel]) indices[found++] = (uint32_t)voxel;
  f->voxels[voxel] += f->voxels[voxel] < MAX_COUNT;
  return found;
}

NP_INLINE float salience(const np_focus *f, const np_event e) {
  return e.x < f->width && e.y < f->height ? f->share[f->row_of[e.y] + f->column_of[e.x]] : 0;
}

// Keeps `rate` of the salient events, evenly, and adds the echoes.
static int64_t crop(np_focus *f, const np_event *events, int64_t count, float rate,
                    uint32_t *indices) {
  const float scale = NP_CROP / f->side;
  np_echo *kept = f->echoes + (uint64_t)f->window % MEMORY;
  kept->window = f->window, kept->count = 0;
  int64_t found = 0;
  for (int64_t i = 0; i < count && kept->count < SPIKES + 2; i++) {
    const np_event e = events[i];
    if ((f->owed += rate * salience(f, e) * is_in_crop(f, scale, e.x, e.y)) < 1) continue;
    f->owed = lesser(f->owed - 1, 0.999f);
    found = add_spike(f, voxel_of(f, scale, e.x, e.y) + (e.on & 1), indices, found);
    kept->x[kept->count] = e.x, kept->y[kept->count++] = e.y;
  }
  for (int echo = 0; echo < NP_ECHOES; echo++) {
    const np_echo *old = f->echoes + (uint64_t)(f->window - ECHO_AGES[echo]) % MEMORY;
    if (old->window != f->window - ECHO_AGES[echo]) continue;
    for (int i = echo % ECHO_THINNING; i < old->count; i += ECHO_THINNING) {
      if (!is_in_crop(f, scale, old->x[i], old->y[i])) continue;
      found = add_spike(f, voxel_of(f, scale, old->x[i], old->y[i]) + 2 + echo, indices, found);
    }
  }
  return found;
}

NP_INLINE int surround_place(float offset) {
  return (int)(NP_CROP / 2 + lesser(greater(offset, -SURROUND_REACH), SURROUND_REACH));
}

// What is salient outside the crop, drawn small. It tells a hand from a limb of a walker, and from
// one edge of many that pass a turning camera.
static int64_t add_surround(np_focus *f, const np_event *events, int64_t count, float rate,
                            uint32_t *indices, int64_t found) {
  const float scale = NP_CROP / f->side;
  for (int64_t i = 0; i < count; i++) {
    const np_event e = events[i];
    if ((f->owed_around += rate * salience(f, e) * !is_in_crop(f, scale, e.x, e.y)) < 1) continue;
    f->owed_around = lesser(f->owed_around - 1, 0.999f);
    const int x = surround_place((e.x - f->x) * scale / SURROUND_ZOOM);
    const int y = surround_place((e.y - f->y) * scale / SURROUND_ZOOM);
    found = add_spike(f, (y * NP_CROP + x) * NP_CROP_CHANNELS + NP_SURROUND, indices, found);
  }
  return found;
}

// Where the crop's spikes have been for over a second. A circle shows as a ring, and a thing that
// only shakes as a dot.
static int64_t add_path(np_focus *f, uint32_t *indices, int64_t found) {
  const np_echo *kept = f->echoes + (uint64_t)f->window % MEMORY;
  if (kept->count >= PATH_SPIKES) {
    int x = 0, y = 0;
    for (int i = 0; i < kept->count; i++) x += kept->x[i], y += kept->y[i];
    f->path[(uint64_t)f->window % PATH_WINDOWS] =
        (np_path_point){f->window + PATH_WINDOWS, (float)x / kept->count, (float)y / kept->count};
  }
  const float knee = PATH_SIDES * f->side;
  for (int age = 0; age < PATH_WINDOWS; age += PATH_STRIDE) {
    const np_path_point point = f->path[(uint64_t)(f->window - age) % PATH_WINDOWS];
    if (!point.until || point.until != f->window - age + PATH_WINDOWS) continue;
    const float dx = point.x - f->x, dy = point.y - f->y;
    const float scale = (NP_CROP / 2 - 1) / __builtin_sqrtf(dx * dx + dy * dy + knee * knee);
    const int x = (int)(NP_CROP / 2 + scale * dx), y = (int)(NP_CROP / 2 + scale * dy);
    const int channel = NP_PATH + (age >= NEW_PATH_WINDOWS);
    found = add_spike(f, (y * NP_CROP + x) * NP_CROP_CHANNELS + channel, indices, found);
  }
  return found;
}

int64_t np_focus_step(np_focus *f, int64_t window, const np_event *events, int64_t count,
                      int32_t stride, uint32_t *indices, uint8_t *counts) {
  f->report->energy = 0;
  if (count < MIN_EVENTS) return 0;
  if (window != f->window + 1) skip_windows(f, window - f->window - 1);
  f->window = window;
  memset(f->now, 0, sizeof f->now);
  for (int64_t i = 0; i < count; i++) {
    const np_event e = events[i];
    if (e.x < f->width && e.y < f->height) f->now[f->row_of[e.y] + f->column_of[e.x]] += stride;
  }
  weigh_cells(f);
  follow(f);
  const float scale = NP_CROP / f->side;
  float energy = 0, around = 0;
  for (int64_t i = 0; i < count; i++) {
    const np_event e = events[i];
    const float share = salience(f, e), inside = share * is_in_crop(f, scale, e.x, e.y);
    energy += inside, around += share - inside;
  }
  energy *= stride, around *= stride;
  f->peak_energy = greater(flushed(KEEP_PEAK * f->peak_energy), energy);
  f->report->x = f->x, f->report->y = f->y, f->report->side = f->side, f->report->energy = energy;
  if (energy < MIN_ENERGY) return 0;
  const float rate = lesser(1, SPIKES / f->peak_energy);
  int64_t found = crop(f, events, count, stride * rate, indices);
  if (around > 0) {
    const float thinner = lesser(rate / SURROUND_ZOOM, SURROUND_SPIKES / around);
    found = add_surround(f, events, count, stride * thinner, indices, found);
  }
  if (found) found = add_path(f, indices, found);
  for (int64_t i = 0; i < found; i++) counts[i] = f->voxels[indices[i]], f->voxels[indices[i]] = 0;
  return found;
}
