// Runs saved jobs through the library, under qemu or a sanitizer, where Python cannot go.
// usage: runner ISA < jobs > results. Both streams are blobs: an int64 size, then the bytes.
// Each blob gets an allocation of exactly its size, so that the sanitizer sees any overrun.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "depth/guide.h"
#include "events/focus.h"
#include "motion/motion.h"
#include "spiking/spiking.h"

enum { NETWORK, DEPTH, EVENTS, SPIKING, SENSES, GUIDE };

enum { MOST_BLOBS = 4096 };  // of one job
static void *allocations[MOST_BLOBS];
static int allocated;

static void *allocate(int64_t size) {
  if (allocated == MOST_BLOBS || posix_memalign(&allocations[allocated], 64, size) != 0) abort();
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

static void network(const np_isa *isa, np_pool *pool) {
  int64_t size;
  uint8_t *arena = take(&size);
  const np_layer *layers = take(NULL);
  const np_step *steps = take(NULL);
  const np_plan *plan = take(NULL);
  np_run(isa, pool, arena, layers, steps, plan, take(NULL));
  give(arena, size);
}

static void depth(const np_isa *isa, np_pool *pool, int bands, int count, int stride,
                  int is_projected) {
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
  // The points are unaligned, as from a driver.
  np_project(isa, pool, frame, projection, points + 1, count, stride, sparse, 0);
  np_prepare(isa, pool, frame, fill, sparse, is_projected, features, &report);
  np_blend(isa, pool, frame, head, dense, confidence);
  np_frame_destroy(frame);
  give(&report, sizeof report);
  give(sparse, image);
  give(features, codes);
  give(dense, image);
  give(confidence, image);
  give(cloud_points,
       4 * sizeof(float) * np_cloud(isa, cloud, rays, dense, confidence, cloud_points));
  int16_t *nearest = allocate(image);
  np_nearest(isa, sparse, width, height, allocate(image + 4 * (2 * width + 64)), nearest);
  give(nearest, image);
}

static void guide(const np_isa *isa) {
  int64_t size;
  const np_guide_settings *settings = take(NULL);
  const float *given = take(&size), *confidence = take(NULL);
  const uint8_t *picture = take(NULL);
  float *guided = allocate(size);
  np_guide(isa, settings, given, confidence, picture, guided);
  give(guided, size);
}

// Takes any bytes through every stage, in packets, and gives the events that come out of each.
static void events(int packets) {
  np_decoder *decoder = take(NULL);
  const np_noise_settings *settings = take(NULL);
  const int32_t *map = take(NULL);
  const int64_t voxels = 2 * settings->width * settings->height;
  np_timeline timeline = {.last = -((int64_t)1 << 52), .tolerance = 100000};
  np_noise *filter = np_noise_create(settings);
  uint8_t *scratch = memset(allocate(voxels), 0, voxels);
  uint32_t *indices = allocate((voxels + 1) * sizeof *indices);
  for (int i = 0; i < packets; i++) {
    int64_t size;
    const uint8_t *bytes = (const uint8_t *)take(&size) + 1;  // unaligned
    np_event *found = allocate(np_decode_room(decoder, bytes, size - 1) * sizeof *found);
    int64_t count = np_decode(decoder, bytes, size - 1, found);
    np_order_events(&timeline, found, count, 1);
    count = np_move_events(map, settings->width, settings->height, found, count);
    count = np_noise_filter(filter, found, count);
    give(found, count * sizeof *found);
    count = np_count_voxels(settings->width, settings->height, scratch, found, count, indices, 0);
    np_take_voxels(scratch, indices, count, allocate(count));
  }
  np_noise_destroy(filter);
}

static void spiking(const np_isa *isa, int steps) {
  int64_t size, layer_bytes, count;
  uint8_t *arena = take(&size);
  np_spiking_layer *layers = take(&layer_bytes);
  const int64_t last = layer_bytes / sizeof *layers - 1;
  for (int i = 0; i < steps; i++) {
    const uint32_t *indices = take(NULL);
    const uint8_t *counts = take(&count);
    np_spike *scratch = allocate(count * sizeof *scratch);
    np_spiking_step(isa, arena, layers, last + 1, indices, counts, count, scratch);
    give(arena + layers[last].sums, layers[last].lanes * sizeof(int32_t));
  }
  give(arena, size);
}

static void senses(int windows, int width, int height, int shrink) {
  const int64_t voxels = NP_CROP * NP_CROP * NP_CROP_CHANNELS;
  np_focus_report report;
  np_focus *focus = np_focus_create(width, height, &report);
  np_motion *motion = np_motion_create(width, height, shrink);
  np_motion *slow = np_motion_create(width, height, shrink);
  uint32_t *indices = allocate(voxels * sizeof *indices);
  uint8_t *counts = allocate(voxels);
  np_region regions[NP_MAX_REGIONS];
  np_tile tiles[NP_TILES_ACROSS * NP_TILES_DOWN];
  np_blob blobs[NP_MAX_BLOBS];
  np_loom looms[NP_MAX_LOOMS];
  for (int i = 0; i < windows; i++) {
    int64_t count;
    const int64_t window = *(int64_t *)take(NULL);
    const np_ego *ego = take(NULL);
    const np_event *found = take(&count);
    count /= sizeof *found;
    np_motion_measure(motion, ego, window * 10000, found, count, tiles);
    np_motion_step(motion, ego, window * 10000, found, count, 10, blobs);
    if (i % NP_SLOW_STEPS == 0) np_motion_slow_step(slow, motion, ego, 10, blobs);
    const int64_t regions_found = np_motion_regions(motion, regions);
    give(regions, (regions_found < 0 ? 0 : regions_found) * sizeof *regions);
    give(indices, np_focus_step(focus, window, found, count, 1, indices, counts) * sizeof *indices);
    give(looms, np_motion_looming(motion, looms) * sizeof *looms);
  }
  np_focus_destroy(focus);
  np_motion_destroy(motion);
  np_motion_destroy(slow);
}

int main(int argc, char **argv) {
  const np_isa *isa = argc == 2 ? np_isa_find(argv[1]) : NULL;
  if (!isa) {
    fprintf(stderr, "this processor has no such kernels\n");
    return 3;
  }
  for (const int32_t *job; (job = take(NULL));) {
    np_pool *pool = np_pool_create(job[1]);
    if (job[0] == EVENTS) {
      events(job[2]);
    } else if (job[0] == SPIKING) {
      spiking(isa, job[2]);
    } else if (job[0] == SENSES) {
      senses(job[2], job[3], job[4], job[5]);
    } else if (job[0] == GUIDE) {
      guide(isa);
    } else if (job[0] == NETWORK) {
      network(isa, pool);
    } else {
      depth(isa, pool, job[1], job[2], job[3], job[4]);
    }
    np_pool_destroy(pool);
    while (allocated > 0) free(allocations[--allocated]);
  }
  return 0;
}
