// The loops over every point in finding obstacles. depth/obstacles/finder.py holds the recipe.
#include <stdlib.h>
#include <string.h>

#include "angles.h"
#include "isa.h"
#include "points.h"

enum { CHUNK = 256 };

NP_WIDE_WHERE_POSSIBLE
static void place_chunk(const np_obstacle_settings *settings, const float *pose, float least_range,
                        const float *restrict points, int count, np_placed_point *restrict placed,
                        int32_t *restrict beams, int32_t *restrict cells) {
  const np_obstacle_settings s = *settings;
  float m[12];
  memcpy(m, pose, sizeof m);
  for (int i = 0; i < count; i++) {
    const float a = points[3 * i], b = points[3 * i + 1], c = points[3 * i + 2];
    const float square = a * a + b * b + c * c;
    const int is_return = (square > least_range * least_range) & (square < 1e12f);
    const float far_x = m[0] * a + m[1] * b + m[2] * c + m[3];
    const float far_y = m[4] * a + m[5] * b + m[6] * c + m[7];
    const float x = is_return ? far_x : 0, y = is_return ? far_y : 0;
    const float distance = sqrtf(x * x + y * y);
    const float turn = (azimuth_of(x, y) + NP_PI) * (1 / (2 * NP_PI));
    const int nearest = (int)(turn * (float)s.beams + 0.5f), beam = nearest < s.beams ? nearest : 0;
    const int sector = min_int((int)(turn * (float)s.sectors), s.sectors - 1);
    const int is_near = is_return & (distance < s.range);
    const int cell = (int)((is_near ? distance : 0) * (1 / s.ring_width)) * s.sectors + sector;
    placed[i].x = x, placed[i].y = y, placed[i].z = m[8] * a + m[9] * b + m[10] * c + m[11];
    placed[i].place = is_near ? cell << 10 | beam : -1;
    beams[i] = is_return ? beam : s.beams;
    cells[i] = is_near ? cell : s.rings * s.sectors;
  }
}

void np_place_points(const np_obstacle_settings *settings, const float *pose, float least_range,
                     const float *points, int32_t count, np_placed_point *placed, float *lowest,
                     float *ranges) {
  for (int64_t start = 0; start < count; start += CHUNK) {
    const int size = min_int((int)(count - start), CHUNK);
    int32_t beams[CHUNK], cells[CHUNK];
    place_chunk(settings, pose, least_range, points + 3 * start, size, placed + start, beams,
                cells);
    for (int i = 0; i < size; i++) {
      const float z = placed[start + i].z, low = lowest[cells[i]];
      lowest[cells[i]] = z < low ? z : low;
      ranges[beams[i]] = INFINITY;
    }
  }
}

// Whether the sectors on both sides have ground of about this height, at about this distance.
static int is_broad(const np_obstacle_settings *s, const float *lowest, int ring, int sector) {
  const float own = lowest[ring * s->sectors + sector];
  // Two metres are wider than a person, and no slope is narrower.
  const int reach = min_int((int)((float)s->sectors / (2 * NP_PI * s->ring_width) /
                                  (float)(ring + 1)) + 1, s->sectors / 8);
  int sides = 0;
  for (int side = -1; side <= 1; side += 2) {
    const int beside = (sector + side * reach + s->sectors) % s->sectors, span = 1 + ring / 6;
    int found = 0;
    for (int at = max_int(ring - span, 0); at <= min_int(ring + span, s->rings - 1); at++)
      found |= fabsf(lowest[at * s->sectors + beside] - own) < 0.2f + 0.01f * (float)ring;
    sides += found;
  }
  return sides > 0;
}

void np_follow_ground(const np_obstacle_settings *s, const float *lowest, const float *starts,
                      int32_t start_ring, float *ground) {
  for (int sector = 0; sector < s->sectors; sector++) {
    float height = starts[sector];
    for (int ring = 0, seen_at = start_ring; ring < s->rings; ring++) {
      const float rise = lowest[ring * s->sectors + sector] - height;
      const float reach = s->max_slope * s->ring_width * (float)max_int(abs(ring - seen_at), 1);
      if (rise >= -reach && rise <= reach && rise <= s->max_rise &&
          (rise < 0.15f || is_broad(s, lowest, ring, sector)))
        height += rise, seen_at = ring;
      ground[ring * s->sectors + sector] = height;
    }
  }
}

// The floor, made positive. The settings' limits keep it within 15 bits.
static inline int64_t cube_of(float place) {
  const int32_t whole = (int32_t)place;
  return whole - ((float)whole > place) + 16384;
}

int32_t np_pick_obstacles(const np_obstacle_settings *settings, np_placed_point *placed,
                          const float *confidence, int32_t count, const float *floors,
                          float *ranges) {
  const np_obstacle_settings s = *settings;
  const float per_cube = 1 / s.voxel;
  int32_t kept = 0, bits = 4;
  while (1 << bits <= count) bits++;
  int32_t *const table = calloc((size_t)1 << bits, sizeof(int32_t));
  int64_t *const cubes = malloc(((size_t)count + 1) * sizeof(int64_t)), last = -1;
  for (int32_t i = 0; table && cubes && i < count; i++) {
    const np_placed_point p = placed[i];
    if (p.place < 0 || !(p.z > floors[p.place >> 10] && p.z >= s.low && p.z <= s.high) ||
        !(confidence[i] > 0))
      continue;
    const float distance = sqrtf(p.x * p.x + p.y * p.y), nearest = ranges[p.place & 1023];
    ranges[p.place & 1023] = distance < nearest ? distance : nearest;
    const int64_t cube = cube_of(p.x * per_cube) << 40 | cube_of(p.y * per_cube) << 20 |
                         cube_of(p.z * per_cube);
    if (cube == last) continue;
    last = cube;
    uint64_t slot = (uint64_t)cube * 0x9E3779B97F4A7C15u >> (64 - bits);
    while (table[slot] && cubes[table[slot]] != cube) slot = (slot + 1) & ((1u << bits) - 1);
    if (table[slot]) continue;
    placed[kept] = p;
    memcpy(&placed[kept].place, &confidence[i], sizeof(float));
    cubes[table[slot] = ++kept] = cube;
  }
  if (!table || !cubes) kept = -1;
  free(table);
  free(cubes);
  return kept;
}
