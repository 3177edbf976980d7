// Runs saved jobs through the library, under qemu or a sanitizer, where Python cannot go.
// usage: runner ISA < jobs > results. Both streams are blobs: an int64 size, then the bytes.
// Each blob gets an allocation of exactly its size, so that the sanitizer sees any overrun.
#include <stdio.h>
#include <stdlib.h>

#include "neuro_perception.h"

enum { NETWORK, DEPTH };

static void *allocations[32];
static int allocated;

static void *allocate(int64_t size) {
  if (posix_memalign(&allocations[allocated], 64, size) != 0) abort();
  return allocations[allocated++];
}

static void *take(int64_t *size) {
  int64_t bytes;
  if (fread(&bytes, sizeof bytes, 1, stdin) != 1) return NULL;
  void *blob = allocate(bytes);
  if (fread(blob, 1, bytes, stdin) != (size_t)bytes) abort();
  if (size) *size = bytes;
  return blob;
}

static void give(const void *blob, int64_t size) {
  fwrite(&size, sizeof size, 1, stdout);
  fwrite(blob, 1, size, stdout);
}

static void network(const np_isa *isa, np_pool *pool, int bands, int stages) {
  int64_t size;
  uint8_t *arena = take(&size);
  const np_layer *layers = take(NULL);
  const np_step *steps = take(NULL);
  np_run(isa, pool, arena, layers, steps, take(NULL), stages, bands);
  give(arena, size);
}

static void depth(const np_isa *isa, np_pool *pool, int bands, int count) {
  const np_projection *projection = take(NULL);
  const np_fill_settings *fill = take(NULL);
  const np_cloud_settings *cloud = take(NULL);
  const uint8_t *points = take(NULL);
  const int8_t *head = take(NULL);
  const float *rays = take(NULL);
  const int width = projection->width, height = projection->height;
  const int64_t image = sizeof(float) * width * height;
  const int64_t codes = 32 * ((width + 3) / 4) * ((height + 3) / 4);
  float *sparse = allocate(image), *dense = allocate(image), *confidence = allocate(image);
  float *cloud_points = allocate(4 * image);
  int8_t *features = allocate(codes);
  np_fill_report report;

  np_frame *frame = np_frame_create(width, height, bands);
  np_project(isa, projection, points + 1, count, 13, sparse);  // unaligned, as drivers' clouds are
  np_prepare(isa, pool, frame, fill, sparse, features, &report);
  np_blend(isa, pool, frame, head, dense, confidence);
  np_frame_destroy(frame);
  give(&report, sizeof report);
  give(sparse, image);
  give(features, codes);
  give(dense, image);
  give(confidence, image);
  give(cloud_points, 4 * sizeof(float) * np_cloud(cloud, rays, dense, confidence, cloud_points));
}

int main(int argc, char **argv) {
  const np_isa *isa = argc == 2 ? np_isa_find(argv[1]) : NULL;
  if (!isa) {
    fprintf(stderr, "this processor has no such kernels\n");
    return 3;
  }
  for (const int32_t *job; (job = take(NULL));) {
    np_pool *pool = np_pool_create(job[1]);
    (job[0] == NETWORK ? network : depth)(isa, pool, job[1], job[2]);
    np_pool_destroy(pool);
    while (allocated > 0) free(allocations[--allocated]);
  }
  return 0;
}
