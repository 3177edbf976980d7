// Allocates a frame and runs its stages in order.
#include "frame.h"

#include <stdlib.h>

enum { LINE = 16 };  // elements in a line of the cache

static int64_t mark_words(const np_frame *f) { return ((int64_t)f->width * f->height + 63) / 64; }
static int64_t tile_map_bytes(const np_frame *f) { return (f->tiles + 2) * (f->rows / 4 + 2); }

// Rows of a plane, with the margin before them.
static void *allocate_rows(const np_frame *f, int64_t rows) {
  int32_t *memory = aligned_alloc(4 * LINE, (rows * f->pitch + MARGIN) * sizeof *memory);
  return memory ? memory + MARGIN : NULL;
}

static void free_rows(void *rows) { free(rows ? (int32_t *)rows - MARGIN : NULL); }

static void set_all(int32_t *elements, int64_t count, int32_t value) {
  for (int64_t i = 0; i < count; i++) elements[i] = value;
}

np_frame *np_frame_create(int32_t width, int32_t height, int32_t bands) {
  np_frame *f = malloc(sizeof *f);
  if (!f) return NULL;
  *f = (np_frame){.width = width, .height = height, .bands = bands};
  f->columns = (width + 3) & ~3;
  f->below_from = f->rows = (height + 3) & ~3;
  f->tiles = (width + TILE_COLUMNS - 1) / TILE_COLUMNS;
  f->half = ((f->tiles * HALF_TILE + LINE - 1) & -LINE) + MARGIN;
  f->pitch = 2 * f->half;
  f->below = allocate_rows(f, f->rows + 1);
  f->band_rows = allocate_rows(f, bands * BAND_ROWS);
  f->marks = calloc(mark_words(f), sizeof *f->marks);
  f->returns = malloc((size_t)width * height * sizeof(np_return));
  f->row_starts = calloc(f->rows + 1, sizeof *f->row_starts);
  f->places = malloc(f->rows * sizeof *f->places);
  f->limits = calloc(f->rows, sizeof *f->limits);
  f->rough = calloc(3, tile_map_bytes(f));
  if (!f->below || !f->band_rows || !f->marks || !f->returns || !f->row_starts || !f->places ||
      !f->limits || !f->rough) {
    np_frame_destroy(f);
    return NULL;
  }
  f->reached = f->rough + tile_map_bytes(f);
  f->kinds = f->reached + tile_map_bytes(f);
  set_all(f->below - MARGIN, (f->rows + 1) * f->pitch + MARGIN, NO_RETURN);
  memset(f->band_rows - MARGIN, 0, (bands * BAND_ROWS * f->pitch + MARGIN) * sizeof(float));
  for (int band = 0; band < bands; band++) {  // The last line is the margin of `planar`.
    set_all(above_row(f, band, 0) - MARGIN, ABOVE_ROWS * f->pitch + MARGIN - LINE, NO_RETURN);
  }
  return f;
}

void np_frame_destroy(np_frame *frame) {
  free_rows(frame->below);
  free_rows(frame->band_rows);
  free(frame->marks);
  free(frame->returns);
  free(frame->row_starts);
  free(frame->places);
  free(frame->limits);
  free(frame->rough);
  free(frame);
}

typedef struct {
  const np_isa *isa;
  np_frame *frame;
  int first_row;
  int8_t *features;
  const int8_t *head;
  float *depth, *confidence;
} job;

static void below_band(void *context, int band) {
  const job *j = context;
  j->isa->below(j->frame, band, j->first_row, j->frame->below_from);
}

// Takes `below` up to a row.
static void raise_below(const np_isa *isa, np_pool *pool, np_frame *f, int row) {
  if (row >= f->below_from) return;
  job j = {.isa = isa, .frame = f, .first_row = row};
  np_parallel(pool, below_band, &j, f->bands);
  f->below_from = row;
}

void np_frame_read(const np_isa *isa, np_pool *pool, np_frame *frame, uint32_t *planes) {
  raise_below(isa, pool, frame, 0);
  isa->planes(frame, planes);
}

static void features_band(void *context, int band) {
  const job *j = context;
  const np_frame *f = j->frame;
  const np_rows own = f->featured;
  const int count = own.end - own.first;
  const int first = own.first + count * band / f->bands,
            end = own.first + count * (band + 1) / f->bands;
  if (first == end) return;
  j->isa->features(f, band, first, end, j->features);
  const int64_t bytes = f->columns * FEATURES;
  for (int y = 0; first == own.first && y < first; y++) {
    memcpy(j->features + y * bytes, j->features + first * bytes, bytes);
  }
  for (int y = end; end == own.end && y < f->rows / 4; y++) {
    memcpy(j->features + y * bytes, j->features + (end - 1) * bytes, bytes);
  }
}

static void blend_band(void *context, int band) {
  const job *j = context;
  j->isa->blend(j->frame, band, np_blend_start(j->frame, band), np_blend_start(j->frame, band + 1),
                j->head, j->depth, j->confidence);
}

typedef struct {
  const np_isa *isa;
  const np_projection *projection;
  const uint8_t *points;
  int64_t count, stride;
  float *sparse;
  np_frame *frame;
  int is_clear;
} projecting;

static void clear_band(void *context, int band) {
  const projecting *p = context;
  const np_frame *f = p->frame;
  const int64_t first = mark_words(f) * band / f->bands,
                end = mark_words(f) * (band + 1) / f->bands;
  if (!p->is_clear && first < end) {
    const int count = min_int(64 * (int)end, f->width * f->height) - 64 * (int)first;
    memset(p->sparse + 64 * first, 0, count * sizeof(float));
  }
  memset(f->marks + first, 0, (end - first) * sizeof *f->marks);
}

static void project_band(void *context, int band) {
  const projecting *p = context;
  const int bands = p->frame->bands;
  const int64_t first = p->count * band / bands, end = p->count * (band + 1) / bands;
  p->isa->project(p->projection, p->points + first * p->stride, end - first, p->stride, p->sparse,
                  p->frame->marks, bands > 1);
}

void np_project(const np_isa *isa, np_pool *pool, np_frame *frame, const np_projection *projection,
                const uint8_t *points, int64_t count, int64_t stride, float *sparse,
                int32_t is_clear) {
  projecting p = {isa, projection, points, count, stride, sparse, frame, is_clear};
  np_parallel(pool, clear_band, &p, frame->bands);
  np_parallel(pool, project_band, &p, frame->bands);
}

void np_nearest(const np_isa *isa, const float *sparse, int32_t width, int32_t height,
                int32_t *scratch, int16_t *codes) {
  isa->nearest(sparse, width, height, scratch, codes);
}

void np_guide(const np_isa *isa, const np_guide_settings *settings, const float *depth,
              const float *confidence, const uint8_t *picture, float *guided) {
  isa->guide(settings, depth, confidence, picture, guided);
}

int64_t np_cloud(const np_isa *isa, const np_cloud_settings *settings, const float *rays,
                 const float *depth, const float *confidence, float *points) {
  return isa->cloud(settings, rays, depth, confidence, points);
}

void np_prepare(const np_isa *isa, np_pool *pool, np_frame *frame, const np_fill_settings *settings,
                float *sparse, int32_t is_projected, int8_t *features, np_fill_report *report) {
  frame->max_gap = settings->max_gap;
  frame->version = settings->version;
  np_list_returns(frame, sparse, is_projected);
  const int projected = frame->count;
  np_measure_spacing(frame, sparse);
  np_drop_hidden(isa, pool, frame, settings->epipole, sparse, is_projected);
  const int kept = frame->count, cell_rows = frame->rows / 4;
  frame->below_from = frame->rows;
  if (kept) raise_below(isa, pool, frame, frame->returns[0].y);
  np_limit_rows(pool, frame);
  *report = (np_fill_report){kept,
                             projected - kept,
                             frame->reach,
                             frame->ring_gap,
                             frame->support,
                             kept ? frame->returns[0].y : 0,
                             kept ? frame->returns[kept - 1].y + 1 : 0};
  frame->head = head_rows(*report, cell_rows);
  frame->featured = featured_rows(frame->head, cell_rows, frame->version);
  const int top = min_int(4 * frame->featured.first, 4 * frame->head.first - VERTICAL);
  raise_below(isa, pool, frame, max_int(top, 0));
  memset(frame->rough, 0, 3 * tile_map_bytes(frame));
  job j = {.isa = isa, .frame = frame, .features = features};
  np_parallel(pool, features_band, &j, frame->bands);
  np_sort_tiles(frame);
}

void np_blend(const np_isa *isa, np_pool *pool, np_frame *frame, const int8_t *head, float *depth,
              float *confidence) {
  job j = {.isa = isa, .frame = frame, .head = head, .depth = depth, .confidence = confidence};
  np_parallel(pool, blend_band, &j, frame->bands);
}
