// Points to a sparse depth image, through a z-buffer.
#include "frame.h"
#include "points.h"
#include "vectors.h"

enum { CHUNK = 128 };
typedef uint32_t __attribute__((may_alias)) np_bits;

NP_INLINE void locate_all(const np_projection *c, const int lens, float p[3][CHUNK], int count,
                          int32_t *restrict pixels, float *restrict depths) {
  for (int i = 0; i < count; i++)
    pixels[i] = locate(c, lens, p[0][i], p[1][i], p[2][i], depths + i);
}

NP_INLINE void gather_one(const uint8_t *points, int i, const int64_t stride, float p[3][CHUNK]) {
  for (int axis = 0; axis < 3; axis++) memcpy(&p[axis][i], points + i * stride + 4 * axis, 4);
}

// Four floats of each point are loaded at once.
NP_INLINE void gather_wide(const uint8_t *points, int count, int64_t stride, float p[3][CHUNK]) {
  for (int i = 0; i < count; i += LANES) {
    floats columns[4];
    load_columns(points + i * stride, stride, columns);
    NP_UNROLL
    for (int axis = 0; axis < 3; axis++) *(floats *)&p[axis][i] = columns[axis];
  }
}

NP_INLINE void keep_nearer(float *sparse, uint64_t *marks, int32_t at, uint32_t found,
                           const int is_shared) {
  np_bits *pixel = (np_bits *)sparse + at;
  const uint64_t bit = (uint64_t)1 << (at & 63);
  // Less one, an empty pixel's bits are the largest of all.
  uint32_t held = __atomic_load_n(pixel, __ATOMIC_RELAXED);
  if (!is_shared) {
    *pixel = held - 1 < found - 1 ? held : found;
    marks[at >> 6] |= bit;
    return;
  }
  __atomic_fetch_or(marks + (at >> 6), bit, __ATOMIC_RELAXED);
  while (found - 1 < held - 1 &&
         !__atomic_compare_exchange_n(pixel, &held, found, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

// Half of a sweep lies behind the camera, in long runs.
NP_INLINE int is_any_ahead(const np_projection *c, float p[3][CHUNK], int count) {
  int any = 0;
  for (int i = 0; i < count; i++) any |= along_axis(c, p[0][i], p[1][i], p[2][i]) >= c->min_depth;
  return any;
}

void NP_PIXELS(np_project)(const np_projection *projection, const uint8_t *points, int64_t count,
                           int64_t stride, float *sparse, uint64_t *marks, int is_shared) {
  const np_projection c = *projection;
  for (int64_t start = 0; start < count; start += CHUNK) {
    const int size = count - start < CHUNK ? (int)(count - start) : CHUNK;
    float p[3][CHUNK], depths[CHUNK];
    int32_t pixels[CHUNK], all = -1;
    const uint8_t *first = points + start * stride;
    for (int64_t i = 0; start + 2 * CHUNK <= count && i < CHUNK * stride; i += 64) {
      fetch_soon(first + CHUNK * stride + i);
    }
    // A constant stride lets the compiler use shuffles.
    if (stride == 12) {
      for (int i = 0; i < size; i++) gather_one(first, i, 12, p);
    } else {
      // The sweep's last point may end with its third float.
      const int wide = stride < 16 ? 0 : (size - (start + size == count)) & -LANES;
      gather_wide(first, wide, stride, p);
      for (int i = wide; i < size; i++) gather_one(first, i, stride, p);
    }
    if (!is_any_ahead(&c, p, size)) continue;
    if (c.lens == NP_PINHOLE) {
      locate_all(&c, NP_PINHOLE, p, size, pixels, depths);
    } else if (c.lens == NP_RATIONAL) {
      locate_all(&c, NP_RATIONAL, p, size, pixels, depths);
    } else {
      locate_all(&c, NP_EQUIDISTANT, p, size, pixels, depths);
    }
    for (int i = 0; i < size; i++) all &= pixels[i];
    for (int i = 0; all >= 0 && i < size; i++) {
      if (pixels[i] >= 0) keep_nearer(sparse, marks, pixels[i], bits_of(depths[i]), is_shared);
    }
  }
}
