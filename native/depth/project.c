// Points to a sparse depth image, through a z-buffer.
#include "frame.h"
#include "points.h"

enum { CHUNK = 256 };
typedef uint32_t __attribute__((may_alias)) np_bits;

NP_INLINE void locate_all(const np_projection *c, const int lens, float p[3][CHUNK], int count,
                          int32_t *restrict pixels, float *restrict depths) {
  for (int i = 0; i < count; i++)
    pixels[i] = locate(c, lens, p[0][i], p[1][i], p[2][i], depths + i);
}

NP_INLINE void gather(const uint8_t *points, int count, const int64_t stride, float p[3][CHUNK]) {
  for (int i = 0; i < count; i++) {
    for (int axis = 0; axis < 3; axis++) memcpy(&p[axis][i], points + i * stride + 4 * axis, 4);
  }
}

NP_INLINE void keep_nearer(np_bits *pixel, uint32_t found, const int is_shared) {
  // Less one, an empty pixel's bits are the largest of all.
  uint32_t held = __atomic_load_n(pixel, __ATOMIC_RELAXED);
  if (!is_shared) *pixel = held - 1 < found - 1 ? held : found;
  while (is_shared && found - 1 < held - 1 &&
         !__atomic_compare_exchange_n(pixel, &held, found, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

void NP_PIXELS(np_project)(const np_projection *projection, const uint8_t *points, int64_t count,
                           int64_t stride, float *sparse, int is_shared) {
  const np_projection c = *projection;
  for (int64_t start = 0; start < count; start += CHUNK) {
    const int size = count - start < CHUNK ? (int)(count - start) : CHUNK;
    float p[3][CHUNK], depths[CHUNK];
    int32_t pixels[CHUNK], all = -1;
    const uint8_t *first = points + start * stride;
    // A constant stride lets the compiler use shuffles.
    stride == 12 ? gather(first, size, 12, p) : gather(first, size, stride, p);
    if (c.lens == NP_PINHOLE) {
      locate_all(&c, NP_PINHOLE, p, size, pixels, depths);
    } else if (c.lens == NP_RATIONAL) {
      locate_all(&c, NP_RATIONAL, p, size, pixels, depths);
    } else {
      locate_all(&c, NP_EQUIDISTANT, p, size, pixels, depths);
    }
    for (int i = 0; i < size; i++) all &= pixels[i];
    for (int i = 0; all >= 0 && i < size; i++) {
      if (pixels[i] >= 0) keep_nearer((np_bits *)sparse + pixels[i], bits_of(depths[i]), is_shared);
    }
  }
}
