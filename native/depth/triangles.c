// The classical baseline: inverse depth over a Delaunay triangulation. This is Guibas and Stolfi's
// divide and conquer, whose tests are exact for whole pixels.
#include <stdlib.h>

#include "isa.h"

// Half-edge e and its twin e ^ 1 each lie in a ring around their origin.
typedef struct {
  int32_t origin, next, previous;  // anticlockwise
} half_edge;

typedef struct {
  int32_t u, v;  // row and column, so that the points are in order
} point;

typedef struct {
  const point *points;
  half_edge *edges;
  int32_t count, unused;  // the first of a list of deleted edges, or -1
} mesh;

typedef struct {
  int32_t first,
      last;  // hull edges from the first point anticlockwise, and from the last clockwise
} hull;

NP_INLINE point from(const mesh *m, int e) { return m->points[m->edges[e].origin]; }
NP_INLINE point to(const mesh *m, int e) { return from(m, e ^ 1); }
NP_INLINE int along_left_face(const mesh *m, int e) { return m->edges[e ^ 1].previous; }

NP_INLINE int64_t turn(point a, point b, point c) {
  return (int64_t)(b.u - a.u) * (c.v - a.v) - (int64_t)(b.v - a.v) * (c.u - a.u);
}

NP_INLINE int64_t distance_squared(point a, point b) {
  return (int64_t)(a.u - b.u) * (a.u - b.u) + (int64_t)(a.v - b.v) * (a.v - b.v);
}

NP_INLINE int is_in_circle(point a, point b, point c, point p) {
  return distance_squared(a, p) * turn(p, b, c) + distance_squared(b, p) * turn(p, c, a) +
             distance_squared(c, p) * turn(p, a, b) >
         0;
}

static int new_edge(mesh *m, int origin, int end) {
  const int e = m->unused < 0 ? (m->count += 2) - 2 : m->unused;
  if (m->unused >= 0) m->unused = m->edges[e].next;
  m->edges[e] = (half_edge){origin, e, e};
  m->edges[e + 1] = (half_edge){end, e + 1, e + 1};
  return e;
}

static void put_after(mesh *m, int before, int e) {
  const int after = m->edges[before].next;
  m->edges[e].previous = before;
  m->edges[e].next = after;
  m->edges[before].next = m->edges[after].previous = e;
}

// From the end of `a` to the origin of `b`, across the face on their left.
static int join(mesh *m, int a, int b) {
  const int e = new_edge(m, m->edges[a ^ 1].origin, m->edges[b].origin);
  put_after(m, along_left_face(m, a), e);
  put_after(m, b, e ^ 1);
  return e;
}

static void delete_edge(mesh *m, int e) {
  for (int side = 0; side < 2; side++) {
    half_edge *own = m->edges + (e ^ side);
    m->edges[own->previous].next = own->next;
    m->edges[own->next].previous = own->previous;
    own->origin = -1;
  }
  m->edges[e & ~1].next = m->unused;
  m->unused = e & ~1;
}

NP_INLINE int rises_from(const mesh *m, int base, int e) {
  return turn(to(m, e), to(m, base), from(m, base)) > 0;
}

// The next edge to one side of the seam, once those that the seam crosses are gone.
NP_INLINE int candidate(mesh *m, int base, const int is_left) {
  int e = is_left ? m->edges[base ^ 1].next : m->edges[base].previous;
  while (rises_from(m, base, e)) {
    const int other = is_left ? m->edges[e].next : m->edges[e].previous;
    if (!is_in_circle(to(m, base), from(m, base), to(m, e), to(m, other))) break;
    delete_edge(m, e);
    e = other;
  }
  return e;
}

static hull merged(mesh *m, hull left, hull right) {
  for (;;) {  // Down to the lower common tangent.
    if (turn(from(m, right.first), from(m, left.last), to(m, left.last)) > 0) {
      left.last = along_left_face(m, left.last);
    } else if (turn(from(m, left.last), to(m, right.first), from(m, right.first)) > 0) {
      right.first = m->edges[right.first ^ 1].next;
    } else {
      break;
    }
  }
  int base = join(m, right.first ^ 1, left.last);
  const hull both = {
      m->edges[left.last].origin == m->edges[left.first].origin ? base ^ 1 : left.first,
      m->edges[right.first].origin == m->edges[right.last].origin ? base : right.last};
  for (;;) {
    const int l = candidate(m, base, 1), r = candidate(m, base, 0);
    const int has_left = rises_from(m, base, l), has_right = rises_from(m, base, r);
    if (!has_left && !has_right) return both;
    const int takes_right =
        !has_left || (has_right && is_in_circle(to(m, l), from(m, l), from(m, r), to(m, r)));
    base = takes_right ? join(m, r, base ^ 1) : join(m, base ^ 1, l ^ 1);
  }
}

static hull triangulate(mesh *m, int first, int count) {
  if (count > 3) {
    const hull left = triangulate(m, first, count / 2);
    return merged(m, left, triangulate(m, first + count / 2, count - count / 2));
  }
  const int a = new_edge(m, first, first + 1);
  if (count == 2) return (hull){a, a ^ 1};
  const int b = new_edge(m, first + 1, first + 2);
  put_after(m, a ^ 1, b);
  const int64_t area = turn(from(m, a), from(m, b), to(m, b));
  const int c = area ? join(m, b, a) : 0;
  return area < 0 ? (hull){c ^ 1, c} : (hull){a, b ^ 1};
}

// The wanted pixels of one anticlockwise triangle, its edges included.
static void paint(const point corners[3], const float *sparse, const uint8_t *wanted, int width,
                  double *depth) {
  const double area = (double)turn(corners[0], corners[1], corners[2]);
  int top = INT32_MAX, bottom = 0;
  for (int i = 0; i < 3; i++) {
    top = corners[i].u < top ? corners[i].u : top;
    bottom = corners[i].u > bottom ? corners[i].u : bottom;
  }
  for (int u = top; u <= bottom; u++) {
    int32_t left = 0, right = width - 1;
    for (int i = 0; i < 3; i++) {  // The turn to a pixel is `start` + `rows` * v.
      const point a = corners[i], b = corners[(i + 1) % 3];
      const int32_t start = (int32_t)turn(a, b, (point){u, 0}), rows = b.u - a.u;
      if (rows > 0 && start + rows * left < 0) left = (rows - 1 - start) / rows;
      if (rows < 0 && start + rows * right < 0) right = start / -rows;
    }
    for (int v = left; v <= right; v++) {
      if (!wanted[u * width + v]) continue;
      double inverse = 0;
      for (int i = 0; i < 3; i++) {
        const int64_t share = turn(corners[(i + 1) % 3], corners[(i + 2) % 3], (point){u, v});
        inverse += (double)share / sparse[corners[i].u * width + corners[i].v];
      }
      depth[u * width + v] = area / inverse;
    }
  }
}

int32_t np_interpolate_triangles(const float *sparse, const uint8_t *wanted, int32_t width,
                                 const int32_t *returns, int32_t count, double *depth) {
  if (count < 3) return 1;
  mesh m = {(const point *)returns, malloc(6 * (size_t)count * sizeof(half_edge)), 0, -1};
  if (!m.edges) return 0;
  triangulate(&m, 0, count);
  for (int a = 0; a < m.count; a++) {
    if (m.edges[a].origin < 0) continue;
    const int b = along_left_face(&m, a), c = along_left_face(&m, b);
    const point corners[3] = {from(&m, a), from(&m, b), from(&m, c)};
    if (a < b && a < c && along_left_face(&m, c) == a &&
        turn(corners[0], corners[1], corners[2]) > 0) {
      paint(corners, sparse, wanted, width, depth);
    }
  }
  free(m.edges);
  return 1;
}
