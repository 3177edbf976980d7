// One frame of the simulated camera: planes, then capsules, then the pixels' response.
#include <string.h>

#include "film.h"
#include "isa.h"

enum { WRAP = NP_TEXTURE - 1, WIDEST = 2048 };

NP_INLINE float clamp(float v, float low, float high) {
  return v < low ? low : v > high ? high : v;
}
NP_INLINE float triangle(float v) { return 4 * __builtin_fabsf(v - (int)v - 0.5f) - 1; }

// A plane that only slides has the same four weights all over.
static void draw_sliding(const np_film *f, const np_plane p) {
  const int left = (int)__builtin_floorf(p.map[2]), top = (int)__builtin_floorf(p.map[5]);
  const float across = p.map[2] - left, down = p.map[5] - top;
  float line[WIDEST + 1];
  for (int y = 0; y < f->height; y++) {
    const float *upper = f->texture + ((top + y) & WRAP) * NP_TEXTURE;
    const float *lower = f->texture + ((top + y + 1) & WRAP) * NP_TEXTURE;
    for (int x = 0; x <= f->width;) {
      const int from = (left + x) & WRAP, rest = (int)f->width + 1 - x;
      const int run = NP_TEXTURE - from < rest ? NP_TEXTURE - from : rest;
      for (int i = 0; i < run; i++) {
        line[x + i] = upper[from + i] + down * (lower[from + i] - upper[from + i]);
      }
      x += run;
    }
    float *restrict row = f->backdrop + y * f->width;
    for (int x = 0; x < f->width; x++) {
      row[x] = p.level + p.contrast * (line[x] + across * (line[x + 1] - line[x]));
    }
  }
}

static void draw_plane(const np_film *f, const np_plane p) {
  const float *m = p.map, per_haze = 2 / (p.haze + 1e-9f);
  const int32_t *restrict table = f->corners;
  if (m[0] == 1 && m[4] == 1 && m[8] == 1 && !m[1] && !m[3] && !m[6] && !m[7]) {
    draw_sliding(f, p);
    return;
  }
  const int width = (int)f->width;
  float across[WIDEST], down[WIDEST], cover[WIDEST];
  int32_t corners[WIDEST];
  for (int y = 0; y < f->height; y++) {
    const float start = m[7] * y + m[8];
    if (start <= p.haze / 2 && start + m[6] * width <= p.haze / 2) continue;
    for (int x = 0; x < width; x++) {
      const float w = m[6] * x + start, inverse = 1 / (__builtin_fabsf(w) + 1e-6f);
      across[x] = clamp((m[0] * x + m[1] * y + m[2]) * inverse, -8192, 8192);
      down[x] = clamp((m[3] * x + m[4] * y + m[5]) * inverse, -8192, 8192);
      cover[x] = clamp(w * per_haze - 1, 0, 1);
    }
    for (int x = 0; x < width; x++) {  // Apart from the loop above, or neither is vectorised.
      const float u = across[x] + 8192, v = down[x] + 8192;
      corners[x] = ((int)v & WRAP) * NP_TEXTURE + ((int)u & WRAP);
      across[x] = u - (int)u, down[x] = v - (int)v;
    }
    for (int x = 0; x < width; x++) corners[x] = table[corners[x]];
    float *restrict row = f->backdrop + y * width;
    for (int x = 0; x < width; x++) {
      const int32_t c = corners[x];
      const float c0 = c & 255, c1 = c >> 8 & 255, c2 = c >> 16 & 255, c3 = c >> 24 & 255;
      const float a = c0 + across[x] * (c1 - c0), b = c2 + across[x] * (c3 - c2);
      const float texel = (a + down[x] * (b - a) - 128) * (1.0f / NP_TEXEL_STEPS);
      row[x] += cover[x] * (p.level + p.contrast * texel - row[x]);
    }
  }
}

static void draw_capsule(const np_film *f, const np_capsule c) {
  const float radius = c.r0 > c.r1 ? c.r0 : c.r1, reach = radius + 1;
  const float dx = c.x1 - c.x0, dy = c.y1 - c.y0, along = 1 / (dx * dx + dy * dy + 1e-6f);
  if (!(radius > 0)) return;
  const int left = (int)clamp((dx < 0 ? c.x1 : c.x0) - reach, 0, f->width);
  const int right = (int)clamp((dx < 0 ? c.x0 : c.x1) + reach + 1, 0, f->width);
  const int top = (int)clamp((dy < 0 ? c.y1 : c.y0) - reach, 0, f->height);
  const int bottom = (int)clamp((dy < 0 ? c.y0 : c.y1) + reach + 1, 0, f->height);
  const float per_radius = 1 / radius, checks = clamp(0.7f * per_radius, 0, 0.2f);
  const float thin = clamp(2 * radius, 0, 1);
  // Whole vectors are quicker than a remainder, and pixels outside the capsule keep their value.
  const int rounded = left + ((right - left + 15) & ~15),
            end = rounded > f->width ? right : rounded;
  for (int y = top; y < bottom; y++) {
    float *restrict row = f->image + y * f->width;
    const float py = y - c.y0;
    for (int x = left; x < end; x++) {
      const float px = x - c.x0, t = clamp((px * dx + py * dy) * along, 0, 1);
      const float ox = px - t * dx, oy = py - t * dy, off = __builtin_sqrtf(ox * ox + oy * oy);
      const float cover = thin * clamp(c.r0 + t * (c.r1 - c.r0) - off + 0.5f, 0, 1);
      const float edge = off * per_radius;
      const float check = triangle(px * checks + 1024) * triangle(py * checks + 1024);
      row[x] += cover * (c.level - c.rim * edge * edge + c.pattern * check - row[x]);
    }
  }
}

// A badly biased pixel overshoots: its last event is followed by opposite ones, within the frame.
static int64_t ring(const np_film *f, int64_t count, int64_t room) {
  np_event e = f->unsorted[count - 1];
  uint64_t random = (uint64_t)e.t << 24 | (uint64_t)e.x << 12 | e.y;
  for (int i = 0; i < 4 && count < room; i++) {
    random = (random ^ random >> 29) * 0x9E3779B97F4A7C15;
    random = (random ^ random >> 32) * 0x9E3779B97F4A7C15;
    if ((random >> 48) >= f->rebound[e.on] * 65536) break;
    e.t += ((f->frame + 1) * f->frame_us - e.t) / 2, e.on ^= 1;
    f->unsorted[count++] = e;
  }
  return count;
}

static int64_t fire(const np_film *f, int x, int y, float before, int64_t count, int64_t room) {
  const int64_t at = y * f->width + x;
  const float now = f->seen[at], on = f->on[at], off = f->off[at];
  const int rising = now > f->reference[at];
  float reference = f->reference[at];
  while (count < room && (rising ? now - reference >= on : reference - now >= off)) {
    reference += rising ? on : -off;
    const float share =
        now == before ? 0 : clamp((reference - before) / (now - before), 0, 0.9999f);
    const int64_t t = f->frame * f->frame_us + (int64_t)(share * f->frame_us);
    if (t < f->ready_us[at]) continue;
    f->ready_us[at] = t + f->refractory_us;
    f->unsorted[count++] = (np_event){t, (uint16_t)x, (uint16_t)y, (uint32_t)rising};
    count = ring(f, count, room);
  }
  f->reference[at] = reference;
  return count;
}

int64_t NP_PIXELS(np_draw)(const np_film *f, const np_plane *planes, int is_still,
                           const np_capsule *capsules, float light, int64_t room) {
  const int width = (int)f->width;
  const size_t bytes = f->width * f->height * sizeof(float);
  for (int i = 0; i < f->planes && !is_still; i++) draw_plane(f, planes[i]);
  memcpy(f->image, f->backdrop, bytes);
  for (int i = 0; i < f->capsules; i++) draw_capsule(f, capsules[i]);
  const float follow = f->frame ? (float)f->follow : 1;
  float before[WIDEST];
  uint8_t crossed[WIDEST + 8] = {0};
  int64_t count = 0;
  for (int y = 0; y < f->height; y++) {
    const int64_t start = (int64_t)y * width;
    float *restrict seen = f->seen + start, *restrict reference = f->reference + start;
    const float *restrict image = f->image + start;
    const float *restrict on = f->on + start, *restrict off = f->off + start;
    if (!f->frame) {  // The reference arrives holding where each pixel is between its thresholds.
      for (int x = 0; x < width; x++) reference[x] += image[x] + light;
    }
    for (int x = 0; x < width; x++) {
      before[x] = seen[x];
      seen[x] += follow * (image[x] + light - seen[x]);
      crossed[x] = (seen[x] - reference[x] >= on[x]) | (reference[x] - seen[x] >= off[x]);
    }
    for (int x = 0; x < width; x += 8) {
      uint64_t flags;
      for (memcpy(&flags, crossed + x, 8); flags; flags &= flags - 1) {
        const int column = x + __builtin_ctzll(flags) / 8;
        count = fire(f, column, y, before[column], count, room);
      }
    }
  }
  return count;
}
