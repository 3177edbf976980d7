// Looming neurons: each is tuned to a ring of edges around some point, at three moments in turn.
// Arcs are enough, as a rocking camera silences the side that it moves along with.
#include "field.h"

enum {
  MIN_RADIUS = 5,
  MAX_RADIUS = 30,
  REACH = MAX_RADIUS + 8,
  MAX_POINTS = 700,
  MAX_VOTERS = 1500,
  MIN_REACH = 150,  // Radius times steps: 10 cm across at 10 m/s, for a focal length of 300.
  CANDIDATES = 10,
  MIN_DIRECTIONS = 6,  // of 16, from which edges must face a candidate
};
// Texture makes small or faint rings by chance.
static const float SURE_RADIUS = 8.4f, CLUTTER = 0.3f, GAIN = 2.5f;
// Votes for a centre are kept apart by these bands of radius, in 16 bits each.
static const float BANDS[4][2] = {{6, 10}, {9, 14}, {13, 20}, {19, 29}};

typedef struct {
  int count;
  float x[MAX_POINTS], y[MAX_POINTS];
} np_points;

typedef struct {
  float x, y, radius, score;  // The score is the share of the ring that has edges, less clutter.
} np_ring;

// From 0 to 1, and near enough to the angle in turns.
NP_INLINE float bearing(float dx, float dy) {
  const float quarter = dy / (__builtin_fabsf(dx) + __builtin_fabsf(dy) + 1e-6f);
  return 0.2499f * (dx < 0 ? 3 - quarter : 1 + quarter);
}

// Marks a moment's spikes with its bit, whatever their polarity. Returns how many pixels have it.
static int mark(np_motion *m, int moment) {
  int count = 0;
  for (int age = moment * APART; age < moment * APART + SPAN; age++) {
    const np_frame_spikes *f = frame_of(m, age);
    for (int i = 0; i < f->count; i++) {
      if (!is_inside(m, f->x[i], f->y[i])) continue;
      uint8_t *pixel = m->maps[0] + index_of(m, f->x[i], f->y[i], 0);
      count += !(*pixel >> moment & 1), *pixel |= 1 << moment;
    }
  }
  return count;
}

// An edge votes for the centres along its normal.
static void vote(np_motion *m, int x, int y) {
  const uint8_t *at = m->maps[0] + index_of(m, x, y, 0);
  int n = 0, sx = 0, sy = 0, xx = 0, xy = 0, yy = 0;
  for (int dy = -3; dy <= 3; dy++) {
    // A row's seven pixels are bytes of one word, whose product's top byte is their weighted sum.
    uint64_t row;
    memcpy(&row, at + dy * m->pitch - 3, sizeof row);
    row &= dy * dy == 9 ? 0x0000010101010100 : 0x0001010101010101;
    const int count = (int)(row * 0x0101010101010101 >> 56);
    const int across = (int)(row * 0x0001020304050607 >> 56) - 3 * count;
    n += count, sx += across, sy += dy * count, xy += dy * across, yy += dy * dy * count;
    xx += (int)(row * 0x0904010001040900 >> 56);
  }
  const float a = n * xx - sx * sx, b = n * xy - sx * sy, c = n * yy - sy * sy;
  const float gap = __builtin_sqrtf((a - c) * (a - c) + 4 * b * b);
  if (n < 4 || gap < 0.25f * (a + c)) return;
  float nx = a > c ? -2 * b : gap - a + c, ny = a > c ? gap + a - c : -2 * b;
  const float length = __builtin_sqrtf(nx * nx + ny * ny);
  nx /= length, ny /= length;
  for (int side = 0; side < 2; side++, nx = -nx, ny = -ny) {
    const int direction = (int)(16 * bearing(nx, ny));
    for (int band = 0; band < 4; band++) {
      for (float r = BANDS[band][0]; r <= BANDS[band][1]; r += 2) {
        const float cx = x + r * nx, cy = y + r * ny;
        if (!is_inside(m, cx, cy)) break;
        m->votes[(int)cy / VOTE_CELL * m->votes_across + (int)cx / VOTE_CELL] |=
            (uint64_t)1 << (16 * band + direction);
      }
    }
  }
}

static void points_near(const np_motion *m, int moment, np_ring around, float inner, float outer,
                        np_points *p) {
  const int left = around.x > outer ? (int)(around.x - outer) : 0;
  const int right = around.x + outer < m->width ? (int)(around.x + outer) : m->width - 1;
  p->count = 0;
  for (int y = around.y > outer ? (int)(around.y - outer) : 0;
       y <= around.y + outer && y < m->height; y++) {
    const uint8_t *row = m->maps[0] + index_of(m, 0, y, 0);
    for (int x = left; x <= right && p->count < MAX_POINTS; x++) {
      if (!(row[x] >> moment & 1)) continue;
      const float square = (x - around.x) * (x - around.x) + (y - around.y) * (y - around.y);
      if (square < inner * inner || square > outer * outer) continue;
      p->x[p->count] = x, p->y[p->count++] = y;
    }
  }
}

NP_INLINE int bits(uint32_t v) {
  v -= v >> 1 & 0x55555555, v = (v & 0x33333333) + (v >> 2 & 0x33333333);
  return (int)(((v + (v >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
}

// The best ring about one centre, with a radius in the range.
static np_ring ring_at(const np_points *p, float x, float y, int low, int high) {
  uint32_t sectors[2 * REACH] = {0};
  int counts[2 * REACH] = {0}, bins[MAX_POINTS], turns[MAX_POINTS];
  for (int i = 0; i < p->count; i++) {
    const float dx = p->x[i] - x, dy = p->y[i] - y;
    bins[i] = (int)__builtin_sqrtf(dx * dx + dy * dy), turns[i] = (int)(32 * bearing(dx, dy));
  }
  for (int i = 0; i < p->count; i++) sectors[bins[i]] |= 1u << turns[i], counts[bins[i]]++;
  np_ring best = {x, y, 0, 0};
  for (int r = low; r <= high; r++) {
    const int thick = 3 + r / 16;
    const int on = bits(sectors[r - 1]) + bits(sectors[r]) + 2 * bits(sectors[r - 1] | sectors[r]);
    const int off = bits(sectors[r + thick - 1]) + bits(sectors[r + thick]) +
                    bits(sectors[r - thick]) + bits(sectors[r - thick - 1]);
    const float score = (on - 1.2f * off) / 128;
    if (score <= best.score) continue;
    const int *n = counts + r;
    best.score = score;
    best.radius =
        r + (1.5f * (n[1] - n[-2]) + 0.5f * (n[0] - n[-1])) / (n[-2] + n[-1] + n[0] + n[1]);
  }
  return best;
}

// Climbs from a centre to the best ring within `slack` of it.
static np_ring fit_ring(const np_motion *m, int moment, np_ring from, int low, int high,
                        int slack) {
  np_points p;
  low = low < MIN_RADIUS ? MIN_RADIUS : low, high = high > MAX_RADIUS ? MAX_RADIUS : high;
  points_near(m, moment, from, low > 5 + slack ? low - 5 - slack : 0, high + 5 + slack, &p);
  np_ring best = ring_at(&p, from.x, from.y, low, high);
  for (int step = slack; step; step /= 2) {
    const np_ring middle = best;
    for (int k = 0; k < 9; k += k == 3 ? 2 : 1) {
      const float x = middle.x + 0.75f * step * (k % 3 - 1),
                  y = middle.y + 0.75f * step * (k / 3 - 1);
      const np_ring other = ring_at(&p, x, y, low, high);
      best = other.score > best.score ? other : best;
    }
  }
  return best;
}

static np_loom examine(const np_motion *m, float x, float y, int band) {
  np_ring rings[MOMENTS];
  rings[0] = fit_ring(m, 0, (np_ring){x, y, 0, 0}, BANDS[band][0] - 1, BANDS[band][1] + 2, 3);
  if (rings[0].score < CLUTTER || rings[0].radius < SURE_RADIUS) return (np_loom){0};
  for (int i = 1; i < MOMENTS; i++) {
    const float last = rings[i - 1].radius;
    rings[i] = fit_ring(m, i, rings[i - 1], (int)(0.72f * last), (int)(last + 1.5f), 2);
    if (rings[i].score <= 0) return (np_loom){0};
  }
  // At a steady closing speed, the inverse of the radius falls in a straight line to contact.
  const float late = 1 / rings[1].radius - 1 / rings[0].radius;
  const float early = 1 / rings[2].radius - 1 / rings[1].radius;
  if (late <= 0 || early <= 0) return (np_loom){0};
  const float steps = 2 * APART / rings[0].radius / (late + early) - 0.5f * SPAN;
  const float steadiness = 2 * (late < early ? late : early) / (late + early);
  const float score = (rings[0].score + rings[1].score + rings[2].score) / MOMENTS;
  // What is on course to hit keeps its bearing, and is large by the time that it is close.
  const float dx = rings[0].x - rings[2].x, dy = rings[0].y - rings[2].y, radius = rings[0].radius;
  const int is_likely = dx * dx + dy * dy < 0.25f * radius * radius && steps * radius > MIN_REACH;
  const float gain = GAIN * __builtin_sqrtf(radius / SURE_RADIUS);  // Large rings are rare by chance.
  const float drive = is_likely && steps < MAX_STEPS ? gain * (score - CLUTTER) * steadiness : 0;
  return (np_loom){rings[0].x, rings[0].y, rings[0].radius, steps, drive, 0};
}

int64_t np_motion_looming(np_motion *m, np_loom *looms) {
  memset(m->maps[0], 0, m->plane);
  const int count = mark(m, 0), cells = m->votes_across * m->votes_down;
  if (count < 4 * MIN_RADIUS) return 0;
  for (int moment = 1; moment < MOMENTS; moment++) mark(m, moment);
  memset(m->votes, 0, cells * sizeof *m->votes);
  for (int y = 0, owed = 0; y < m->height; y++) {
    const uint8_t *row = m->maps[0] + index_of(m, 0, y, 0);
    for (int x = 0; x < m->width; x += 8) {
      uint64_t pixels;
      memcpy(&pixels, row + x, sizeof pixels);
      for (pixels &= 0x0101010101010101; pixels; pixels &= pixels - 1) {
        if ((owed += MAX_VOTERS) < count) continue;
        vote(m, x + __builtin_ctzll(pixels) / 8, y);
        owed %= count;
      }
    }
  }
  // Each cell's votes become its score, and the band that gave it.
  uint32_t levels = 0;
  for (int cell = 0; cell < cells; cell++) {
    const uint64_t votes = m->votes[cell];
    m->votes[cell] = 0;
    for (int band = 0; band < 4 && votes; band++) {
      const uint64_t score = 4 * bits(votes >> 16 * band & 0xFFFF) + 3 - band;
      m->votes[cell] = score > m->votes[cell] ? score : m->votes[cell];
    }
    levels |= 1u << m->votes[cell] / 4;
  }
  looms[0] = np_find_pole(m);
  int found = looms[0].drive > 0, tried = 0;
  for (uint64_t level = 16; level >= MIN_DIRECTIONS; level--) {
    for (int cell = 0; cell < cells && levels >> level & 1; cell++) {
      if (m->votes[cell] / 4 != level) continue;
      if (tried++ == CANDIDATES || found == NP_MAX_LOOMS) return found;
      const float x = (cell % m->votes_across + 0.5f) * VOTE_CELL;
      const float y = (cell / m->votes_across + 0.5f) * VOTE_CELL;
      looms[found] = examine(m, x, y, 3 - m->votes[cell] % 4);
      found += looms[found].drive > 0;
      for (int k = 0; k < 25; k++) {
        const int near = cell + (k / 5 - 2) * m->votes_across + k % 5 - 2;
        if (near >= 0 && near < cells) m->votes[near] = 0;
      }
    }
  }
  return found;
}
