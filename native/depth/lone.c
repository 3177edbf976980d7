// Which returns have no company. depth/obstacles/lone.py says what the answers mean.
#include <stdlib.h>
#include <string.h>

#include "angles.h"
#include "isa.h"
#include "points.h"

#define DEGREE (NP_PI / 180)
enum { COLUMNS = 512, ROWS = 256, CELLS = ROWS * COLUMNS, BLOCK = 8, NEAREST = 12 };
static const float PER_COLUMN = COLUMNS / (2 * NP_PI), PER_ROW = (ROWS - 1) / 2.0f;
static const float SAME_BEAM = 0.03f * DEGREE, SAME_RING = 0.12f * DEGREE;
static const float LEAST_REACH = 0.5f * DEGREE, WIDEST_GAP = 6.5f * DEGREE;

typedef struct {
  float azimuth, rise, range;  // `rise` is the sine of the elevation.
} beam;

typedef struct {
  const float *azimuth, *rise, *range;
  const int32_t *order, *starts;  // The returns in order of cell, and each cell's first.
  int first_row, last_row;
  float reach;  // In azimuth.
} grid;

// What lies in the return's own ring, below it and above it.
typedef struct {
  int seen[3], alike[3], farther, behind;  // Farther in its own ring, and in any.
  float nearness;
  int32_t partner;
} company;

static inline float tolerance(float range) { return 0.08f + 0.012f * range; }

// A stretch of one row's returns. Adding `shift` to their azimuth gives their offset.
typedef struct {
  int32_t first, end;
  float shift;
} span;

// The cells of a row within the reach: two stretches at the seam at 180 degrees, and else one.
static inline int spans_near(const grid *g, const beam *own, int row, span *spans) {
  const int low = (int)((own->azimuth + 3 * NP_PI - g->reach) * PER_COLUMN) - COLUMNS;
  const int high = (int)((own->azimuth + 3 * NP_PI + g->reach) * PER_COLUMN) - COLUMNS + 1;
  const int32_t *starts = g->starts + row * COLUMNS;
  int count = 0;
  for (int turn = low < 0 ? -1 : 0; turn * COLUMNS < high; turn++)
    spans[count++] = (span){starts[max_int(low - turn * COLUMNS, 0)],
                            starts[min_int(high - turn * COLUMNS, COLUMNS)],
                            (float)turn * 2 * NP_PI - own->azimuth};
  return count;
}

static inline int row_of(float rise) { return (int)((rise + 1) * PER_ROW); }

// How far the next ring is on one side, whatever its range.
static float ring_gap(const grid *g, const beam *own, int side) {
  // Against the sky there is no next ring to find, but the rest of the turn shows where it is.
  int rows = 0;
  for (int row = row_of(own->rise) + side, rings = 0;
       rings < 2 && row >= g->first_row && row <= g->last_row; row += side, rows++)
    rings += g->starts[(row + 1) * COLUMNS] - g->starts[row * COLUMNS] >= 8;
  float gap = fminf(fmaxf((float)rows / PER_ROW, g->reach), WIDEST_GAP);
  for (int row = row_of(own->rise), step = 0;
       row >= g->first_row && row <= g->last_row && (float)(step - 1) < gap * PER_ROW;
       row += side, step++) {
    span spans[2];
    for (int count = spans_near(g, own, row, spans); count--;)
      for (int32_t at = spans[count].first; at < spans[count].end; at++) {
        const int32_t other = g->order[at];
        const float apart = (float)side * (g->rise[other] - own->rise);
        const int is_near = fabsf(g->azimuth[other] + spans[count].shift) <= g->reach;
        gap = is_near & (apart > SAME_RING) & (apart < gap) ? apart : gap;
      }
  }
  return gap;
}

static company company_of(const grid *g, const beam *own, float below, float above) {
  company found = {0};
  const int first = max_int(row_of(own->rise - below), g->first_row);
  const int last = min_int(row_of(own->rise + above), g->last_row);
  for (int row = first; row <= last; row++) {
    span spans[2];
    for (int count = spans_near(g, own, row, spans); count--;)
      for (int32_t at = spans[count].first; at < spans[count].end; at++) {
        const int32_t other = g->order[at];
        const float aside = fabsf(g->azimuth[other] + spans[count].shift);
        const float rise = g->rise[other] - own->rise, beyond = g->range[other] - own->range;
        // A second return of the same beam is no company.
        if ((aside > g->reach) | (rise < -below) | (rise > above) |
            ((fabsf(rise) < SAME_BEAM) & (aside < SAME_BEAM)))
          continue;
        const int part = (rise <= -SAME_RING) + 2 * (rise >= SAME_RING);
        const int is_alike = fabsf(beyond) <= tolerance(own->range);
        found.seen[part]++;
        found.nearness += own->range / g->range[other];
        found.alike[part] += is_alike;
        found.partner = is_alike ? other : found.partner;
        found.behind += beyond > 0.15f * own->range;
        found.farther += !part & !is_alike & (beyond > 0.1f * own->range);
      }
  }
  return found;
}

// A short cut to the commonest answer: two like it close by, which are not just on one side.
static int is_plainly_joined(const grid *g, const beam *own) {
  const float most = tolerance(own->range);
  int alike = 0, below = 0, above = 0;
  for (int step = 0; step < 3; step++) {
    const int row = row_of(own->rise) + (step == 1) - (step == 2);
    if (row < g->first_row || row > g->last_row) continue;
    span spans[2];
    for (int count = spans_near(g, own, row, spans); count--;)
      for (int32_t at = spans[count].first; at < spans[count].end; at++) {
        const int32_t other = g->order[at];
        const float aside = fabsf(g->azimuth[other] + spans[count].shift);
        const float rise = g->rise[other] - own->rise;
        const int is_alike = (fabsf(g->range[other] - own->range) <= most) & (aside <= g->reach) &
                             (fabsf(rise) <= LEAST_REACH) & (aside + fabsf(rise) > 2 * SAME_BEAM);
        alike += is_alike;
        below += is_alike & (rise <= -SAME_RING);
        above += is_alike & (rise >= SAME_RING);
      }
    if (alike >= 2 && max_int(below, above) < alike) return 1;
  }
  return 0;
}

static uint8_t judge(const grid *g, const beam *own, int32_t *partner) {
  if (is_plainly_joined(g, own)) return NP_JOINED;
  const float below = 1.4f * ring_gap(g, own, -1), above = 1.4f * ring_gap(g, own, 1);
  const company found = company_of(g, own, below > LEAST_REACH ? below : LEAST_REACH,
                                   above > LEAST_REACH ? above : LEAST_REACH);
  int alike = found.alike[0] + found.alike[1] + found.alike[2];
  // Dust over a road has the range of some ring of the road, and is no part of it.
  if (found.farther >= 2 && alike >= 3 && max_int(found.alike[1], found.alike[2]) == alike)
    alike = 0;
  if (alike >= 2) return NP_JOINED;
  *partner = found.partner;
  // Inverse range is linear along a plane, so a return on one is as near as its neighbours' mean.
  const float seen = (float)(found.seen[0] + found.seen[1] + found.seen[2] - alike);
  const float nearness = found.nearness - (float)alike;
  const int in_ring = found.seen[0] - found.alike[0];
  const int floats = nearness <= 0.87f * seen || (float)found.behind >= 0.6f * seen ||
                     (found.farther >= 2 && 4 * found.farther >= 3 * in_ring);
  if (!floats && found.farther < 2 && fabsf(nearness - seen) < 0.08f * seen) return NP_JOINED;
  return (alike ? NP_PAIRED : NP_SINGLE) | (floats ? NP_FLOATS : 0);
}

// Whether nothing is close by in space. Other floating returns and the ground below do not count.
static int is_adrift(const grid *g, const beam *own, const uint8_t *kinds) {
  grid wide = *g;
  wide.reach = fminf(0.5f / own->range, 0.06f);
  const float radius = wide.reach * own->range, lowest = own->rise * own->range - 0.15f;
  const int last = min_int(row_of(own->rise + wide.reach), g->last_row);
  for (int row = max_int(row_of(own->rise - wide.reach), g->first_row); row <= last; row++) {
    span spans[2];
    for (int count = spans_near(&wide, own, row, spans); count--;)
      for (int32_t at = spans[count].first; at < spans[count].end; at++) {
        const int32_t other = g->order[at];
        const float beyond = g->range[other] - own->range;
        if (fabsf(beyond) >= radius) continue;
        const float aside = g->azimuth[other] + spans[count].shift;
        const float rise = g->rise[other] - own->rise;
        const float angle = aside * aside + rise * rise;
        if (!(kinds[other] & NP_FLOATS) && g->rise[other] * g->range[other] > lowest &&
            angle * own->range * own->range + beyond * beyond < radius * radius)
          return 0;
      }
  }
  return 1;
}

// The mean angle between returns, where there are any.
static float mean_spacing(const grid *g, int32_t count) {
  int blocks = 0;
  for (int top = g->first_row; top <= g->last_row; top += BLOCK)
    for (int left = 0; left < COLUMNS; left += BLOCK) {
      int32_t held = 0;
      for (int row = top; row < top + BLOCK && row <= g->last_row; row++)
        held += g->starts[row * COLUMNS + left + BLOCK] - g->starts[row * COLUMNS + left];
      blocks += held > 1;
    }
  return sqrtf((float)blocks * BLOCK * BLOCK / (PER_COLUMN * PER_ROW) / (float)count);
}

NP_WIDE_WHERE_POSSIBLE
static void measure(const float *restrict points, size_t count, float *restrict azimuth,
                    float *restrict rise, float *restrict range, int32_t *restrict cell) {
  for (size_t i = 0; i < count; i++) {
    const float x = points[3 * i], y = points[3 * i + 1], z = points[3 * i + 2];
    const float r = sqrtf(x * x + y * y + z * z), sine = z / r;
    const int is_return = (r > 1e-3f) & (r < 1e6f);
    const float a = azimuth_of(is_return ? x : 1, is_return ? y : 0), s = is_return ? sine : 0;
    const int32_t at = row_of(s) * COLUMNS + min_int((int)((a + NP_PI) * PER_COLUMN), COLUMNS - 1);
    azimuth[i] = a, rise[i] = s, range[i] = is_return ? r : NAN;
    cell[i] = is_return ? at : CELLS;
  }
}

// Most returns come in a run of three like them in the cloud, which spares the search.
// `links` has two zeros on each side.
NP_WIDE_WHERE_POSSIBLE
static void join_runs(const grid *g, size_t count, uint8_t *restrict links,
                      uint8_t *restrict kinds) {
  const float *azimuth = g->azimuth, *rise = g->rise, *range = g->range;
  for (size_t i = 0; i + 1 < count; i++) {
    const float aside = fabsf(azimuth[i + 1] - azimuth[i]);
    const float nearer = range[i] < range[i + 1] ? range[i] : range[i + 1];
    links[i + 2] = (uint8_t)((aside > SAME_BEAM) & (aside < LEAST_REACH) &
                             (fabsf(rise[i + 1] - rise[i]) < SAME_RING) &
                             (fabsf(range[i + 1] - range[i]) <= tolerance(nearer)));
  }
  for (size_t i = 0; i < count; i++)
    kinds[i] = (links[i + 1] & (links[i] | links[i + 2])) | (links[i + 2] & links[i + 3]);
}

int32_t np_lone_returns(const float *points, int32_t count, uint8_t *kinds) {
  const size_t n = (size_t)count;
  float *const azimuth = malloc((5 * n + CELLS + 3) * sizeof(float) + n + 4);
  if (!azimuth) return 0;
  float *const rise = azimuth + n, *const range = rise + n;
  int32_t *const cell = (int32_t *)(range + n), *const order = cell + n, *const starts = order + n;
  measure(points, n, azimuth, rise, range, cell);
  memset(starts, 0, (CELLS + 3) * sizeof(int32_t) + n + 4);
  for (size_t i = 0; i < n; i++) starts[cell[i] + 2]++;
  for (int32_t at = 2, sum = 0; at < CELLS + 3; at++) starts[at] = sum += starts[at];
  for (size_t i = 0; i < n; i++) order[starts[cell[i] + 1]++] = (int32_t)i;
  const int32_t returns = starts[CELLS];
  grid g = {azimuth, rise, range, order, starts, 0, -1, 0};
  if (returns) {
    g.first_row = cell[order[0]] / COLUMNS;
    g.last_row = cell[order[returns - 1]] / COLUMNS;
  }
  g.reach = fminf(fmaxf(1.6f * mean_spacing(&g, max_int(returns, 1)), LEAST_REACH), 2.5f * DEGREE);
  uint8_t *const links = (uint8_t *)(starts + CELLS + 3), *const is_end = links;
  join_runs(&g, n, links, kinds);
  int32_t *const partner = cell;
  for (size_t i = 0; i < n; i++) {
    if (kinds[i] || cell[i] == CELLS) continue;
    kinds[i] = judge(&g, &(beam){azimuth[i], rise[i], range[i]}, &partner[i]);
  }
  // The end of a longer chain has one neighbour too.
  for (size_t i = 0; i < n; i++)
    is_end[i] = (kinds[i] & 3) == NP_PAIRED && kinds[partner[i]] == NP_JOINED;
  for (size_t i = 0; i < n; i++)
    if (is_end[i]) kinds[i] = NP_JOINED;
  for (size_t i = 0; i < n; i++)
    if (kinds[i] & NP_FLOATS && is_adrift(&g, &(beam){azimuth[i], rise[i], range[i]}, kinds))
      kinds[i] |= NP_ADRIFT;
  free(azimuth);
  return 1;
}

void np_points_in_line(const float *points, int32_t count, uint8_t *in_line) {
  for (int32_t own = 0; own < count; own++) {
    const float *p = points + 3 * own;
    float squares[NEAREST], widest = 0.09f * (p[0] * p[0] + p[1] * p[1] + p[2] * p[2]);
    int32_t nearest[NEAREST], found = 0;
    for (int side = -1; side <= 1; side += 2)
      for (int32_t other = own + side; other >= 0 && other < count; other += side) {
        const float *q = points + 3 * other;
        const float x = q[0] - p[0], y = q[1] - p[1], z = q[2] - p[2];
        const float square = x * x + y * y + z * z;
        if (x * x >= widest) break;
        if (square >= widest || square < 1e-4f) continue;
        int at = min_int(found, NEAREST - 1);
        for (; at && squares[at - 1] > square; at--)
          squares[at] = squares[at - 1], nearest[at] = nearest[at - 1];
        squares[at] = square, nearest[at] = other;
        found = min_int(found + 1, NEAREST);
        if (found == NEAREST) widest = squares[NEAREST - 1];
      }
    // The denser the dust, the straighter a line must be.
    const float off = fminf(0.1f * 0.1f, 0.028f * 0.028f * widest);
    for (int far = 2; far < found; far++) {
      const float *e = points + 3 * nearest[far];
      const float dx = e[0] - p[0], dy = e[1] - p[1], dz = e[2] - p[2];
      int32_t on[NEAREST], held = 0, close = 0;
      for (int at = 0; at < far; at++) {
        const float *q = points + 3 * nearest[at];
        const float along = (q[0] - p[0]) * dx + (q[1] - p[1]) * dy + (q[2] - p[2]) * dz;
        const float aside = squares[at] - along * along / squares[far];
        if (aside < off) on[held++] = nearest[at];
        close += aside < off / 3;
      }
      // Chance makes a rough line of four more often than an upright or a longer one.
      if (close < 2 && held < (dz * dz > 0.9f * squares[far] ? 2 : 3)) continue;
      in_line[own] = in_line[nearest[far]] = 1;
      while (held) in_line[on[--held]] = 1;
    }
  }
}
