// Looming neurons for poles: two upright edges that part steadily, about a bearing that stays.
#include "field.h"

enum {
  BANDS = 6,  // of rows, each of which is searched apart, so that a pole may lean a little
  MIN_BANDS = 3,
  MAX_EDGES = 12,
  MIN_WIDTH = 14,
  MAX_WIDTH = 170,
  WIDEST = 1024 + 8,
};
static const float FILLED = 0.45f, CLUTTER = 2.2f, GAIN = 0.14f;

typedef struct {
  int count;
  float x[MAX_EDGES];
} np_edges;

typedef struct {
  float x, width, steps, steadiness;  // The last is 0 where there is none.
} np_pair;

static void add(np_edges *edges, float x) {
  if (edges->count < MAX_EDGES) edges->x[edges->count++] = x;
}

// Columns in which most rows have a spike close by, and the columns beside them have few.
static void find_edges(const np_motion *m, int band, np_edges edges[MOMENTS]) {
  const int top = band * m->height / BANDS, end = (band + 1) * m->height / BANDS, width = m->width;
  uint8_t near[MOMENTS][WIDEST] = {0};
  for (int y = top; y < end; y++) {
    const uint8_t *row = m->maps[0] + index_of(m, 0, y, 0);
    for (int x = 0; x < width; x++) {
      const uint8_t any = row[x - 1] | row[x] | row[x + 1];
      for (int k = 0; k < MOMENTS; k++) near[k][x] += any >> k & 1;
    }
  }
  for (int k = 0; k < MOMENTS; k++) {
    const uint8_t *n = near[k];
    edges[k].count = 0;
    for (int x = 0; x < width && edges[k].count < MAX_EDGES; x++) {
      if (n[x] <= FILLED * (end - top)) continue;
      const int first = x;
      int mass = 0, moment = 0, peak = 0;
      for (; x < width && n[x] > FILLED * (end - top); x++) {
        mass += n[x], moment += n[x] * x, peak = n[x] > peak ? n[x] : peak;
      }
      const int before = first > 3 ? n[first - 4] : 0, after = n[x + 3];
      if (x - first < MIN_WIDTH) {
        if (peak > CLUTTER * (before < after ? before : after)) add(edges + k, (float)moment / mass);
        continue;
      }
      // A patterned pole spikes all across, so its edges are where that starts and ends.
      const float level = FILLED * (end - top);
      if (first && peak > CLUTTER * before) {
        add(edges + k, first + 1.5f - (n[first] - level) / (n[first] - n[first - 1]));
      }
      if (x < width && peak > CLUTTER * after) {
        add(edges + k, x - 2.5f + (n[x - 1] - level) / (n[x - 1] - n[x]));
      }
    }
  }
}

// The edge nearest to `x` on the way `inward`, or a negative number.
static float earlier(const np_edges *edges, float x, int inward, float reach) {
  float best = -1;
  for (int i = 0; i < edges->count; i++) {
    const float moved = inward * (edges->x[i] - x);
    if (moved > -1 && moved < reach) best = edges->x[i], reach = moved;
  }
  return best;
}

static np_pair examine(const np_edges edges[MOMENTS], float left, float right) {
  float widths[MOMENTS] = {right - left};
  const float x = (left + right) / 2;
  for (int k = 1; k < MOMENTS; k++) {
    left = earlier(edges + k, left, 1, 0.25f * widths[k - 1]);
    right = earlier(edges + k, right, -1, 0.25f * widths[k - 1]);
    widths[k] = right - left;
    if (left < 0 || right < 0 || widths[k] > widths[k - 1] - 0.5f) return (np_pair){0};
  }
  const float late = 1 / widths[1] - 1 / widths[0], early = 1 / widths[2] - 1 / widths[1];
  const float steps = 2 * APART / widths[0] / (late + early) - 0.5f * SPAN;
  // On course to hit, each edge moves away from the other.
  const float drift = __builtin_fabsf((left + right) / 2 - x), growth = widths[0] - widths[2];
  if (steps > MAX_STEPS || drift > 0.42f * growth) return (np_pair){0};
  return (np_pair){x, widths[0], steps, 2 * (late < early ? late : early) / (late + early)};
}

static np_pair best_pair(const np_motion *m, int band) {
  np_edges edges[MOMENTS];
  find_edges(m, band, edges);
  np_pair best = {0};
  for (int a = 0; a < edges[0].count; a++) {
    for (int b = a + 1; b < edges[0].count; b++) {
      const float width = edges[0].x[b] - edges[0].x[a];
      if (width < MIN_WIDTH || width > MAX_WIDTH) continue;
      const np_pair pair = examine(edges, edges[0].x[a], edges[0].x[b]);
      best = pair.steadiness > best.steadiness ? pair : best;
    }
  }
  return best;
}

np_loom np_find_pole(const np_motion *m) {
  np_pair pairs[BANDS];
  for (int band = 0; band < BANDS; band++) pairs[band] = best_pair(m, band);
  np_loom best = {0};
  for (int top = 0; top < BANDS; top++) {
    np_pair sum = {0};
    int bands = 0, last = top;
    for (int band = top; band < BANDS && pairs[top].steadiness; band++) {
      const np_pair p = pairs[band], q = pairs[last];
      const float slack = 3 + 0.08f * q.width;
      if (!p.steadiness || __builtin_fabsf(p.width - q.width) > slack) continue;
      if (__builtin_fabsf(p.x - q.x) > slack) continue;
      sum.x += p.x, sum.width += p.width, sum.steps += p.steps, sum.steadiness += p.steadiness;
      bands++, last = band;
    }
    if (bands < MIN_BANDS || GAIN * sum.steadiness <= best.drive) continue;
    const double half_band = 0.5 * m->height / BANDS;
    best = (np_loom){sum.x / bands,     (top + last + 1) * half_band, sum.width / bands / 2,
                     sum.steps / bands, GAIN * sum.steadiness,        (last + 1 - top) * half_band};
  }
  return best;
}
