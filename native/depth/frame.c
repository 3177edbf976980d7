// Allocates a frame and runs its stages in order.
#include "frame.h"

#include <stdlib.h>

np_frame *np_frame_create(int32_t width, int32_t height, int32_t bands) {
  np_frame *f = malloc(sizeof *f);
  if (!f) return NULL;
  *f = (np_frame){.width = width, .height = height, .bands = bands};
  f->columns = (width + 3) & ~3;
  f->rows = (height + 3) & ~3;
  f->pitch = ((f->columns + 15) & ~15) + MARGIN;
  const int64_t plane = f->pitch * f->rows + MARGIN;
  const int64_t scratch = f->pitch * bands * (RING_ROWS + SCRATCH_ROWS) + MARGIN;
  const int64_t tiles = (int64_t)((width >> TILE_SHIFT) + 1) * ((height >> TILE_SHIFT) + 1);
  f->memory = calloc(16 + plane + scratch + tiles, sizeof(float));
  f->returns = malloc((size_t)width * height * sizeof(np_return));
  f->band_counts = malloc(bands * sizeof(int));
  f->places = malloc(f->rows * sizeof *f->places);
  f->limits = calloc(f->rows, sizeof *f->limits);
  if (!f->memory || !f->returns || !f->band_counts || !f->places || !f->limits) {
    np_frame_destroy(f);
    return NULL;
  }
  float *aligned = (float *)(((uintptr_t)f->memory + 63) & ~(uintptr_t)63);
  f->below = (uint32_t *)aligned + MARGIN;
  f->band_rows = aligned + plane + MARGIN;
  f->tile_nearest = aligned + plane + scratch;
  return f;
}

void np_frame_destroy(np_frame *frame) {
  free(frame->memory);
  free(frame->returns);
  free(frame->band_counts);
  free(frame->places);
  free(frame->limits);
  free(frame);
}

void np_frame_read(const np_frame *f, uint32_t *planes) {
  np_start_fill_base(f, 0, 0);
  for (int y = 0; y < f->rows; y++) {
    np_carry_row_base(f, 0, y);
    np_fill_row_base(f, 0, y);
    const void *rows[] = {above_row(f, 0, y), f->below + y * f->pitch, planar_row(f, 0, y),
                          nearest_row(f, 0, y)};
    for (int64_t plane = 0; plane < 4; plane++) {
      memcpy(planes + (plane * f->rows + y) * f->columns, rows[plane], f->columns * sizeof *planes);
    }
  }
}

typedef struct {
  const np_isa *isa;
  np_frame *frame;
  int8_t *features;
  const int8_t *head;
  float *depth, *confidence;
} job;

static void features_band(void *context, int band) {
  const job *j = context;
  const int cells = j->frame->rows / 4, bands = j->frame->bands;
  j->isa->features(j->frame, band, cells * band / bands, cells * (band + 1) / bands, j->features);
}

// Sky costs little, so the bands share the rows that have returns.
static int blend_start(const np_frame *f, int band) {
  if (band == 0 || band == f->bands || !f->count) return f->rows / 4 * band / f->bands;
  const int first = max_int(f->returns[0].y - f->support, 0), last = f->returns[f->count - 1].y;
  return (first + (last - first) * band / f->bands) / 4;
}

static void blend_band(void *context, int band) {
  const job *j = context;
  j->isa->blend(j->frame, band, blend_start(j->frame, band), blend_start(j->frame, band + 1),
                j->head, j->depth, j->confidence);
}

typedef struct {
  const np_isa *isa;
  const np_projection *projection;
  const uint8_t *points;
  int64_t count, stride, bands;
  float *sparse;
} projecting;

static void clear_band(void *context, int band) {
  const projecting *p = context;
  const int64_t pixels = (int64_t)p->projection->width * p->projection->height;
  const int64_t first = pixels * band / p->bands, end = pixels * (band + 1) / p->bands;
  memset(p->sparse + first, 0, (end - first) * sizeof(float));
}

static void project_band(void *context, int band) {
  const projecting *p = context;
  const int64_t first = p->count * band / p->bands, end = p->count * (band + 1) / p->bands;
  p->isa->project(p->projection, p->points + first * p->stride, end - first, p->stride, p->sparse,
                  p->bands > 1);
}

void np_project(const np_isa *isa, np_pool *pool, np_frame *frame, const np_projection *projection,
                const uint8_t *points, int64_t count, int64_t stride, float *sparse) {
  projecting p = {isa, projection, points, count, stride, frame->bands, sparse};
  np_parallel(pool, clear_band, &p, frame->bands);
  np_parallel(pool, project_band, &p, frame->bands);
}

void np_nearest(const np_isa *isa, const float *sparse, int32_t width, int32_t height,
                int32_t *scratch, int16_t *codes) {
  isa->nearest(sparse, width, height, scratch, codes);
}

void np_prepare(const np_isa *isa, np_pool *pool, np_frame *frame, const np_fill_settings *settings,
                float *sparse, int8_t *features, np_fill_report *report) {
  frame->max_gap = settings->max_gap;
  frame->version = settings->version;
  np_list_returns(pool, frame, sparse);
  const int projected = frame->count;
  np_measure_spacing(frame, sparse);
  np_drop_hidden(pool, frame, settings->epipole, sparse);
  isa->below(frame);
  np_limit_rows(frame);
  const int kept = frame->count;
  *report = (np_fill_report){kept,
                             projected - kept,
                             frame->reach,
                             frame->ring_gap,
                             frame->support,
                             kept ? frame->returns[0].y : 0,
                             kept ? frame->returns[kept - 1].y + 1 : 0};
  job j = {.isa = isa, .frame = frame, .features = features};
  np_parallel(pool, features_band, &j, frame->bands);
}

void np_blend(const np_isa *isa, np_pool *pool, np_frame *frame, const int8_t *head, float *depth,
              float *confidence) {
  job j = {.isa = isa, .frame = frame, .head = head, .depth = depth, .confidence = confidence};
  np_parallel(pool, blend_band, &j, frame->bands);
}
