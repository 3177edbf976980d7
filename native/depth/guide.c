// Moves unsure depths by the camera's image. depth/completion/guidance/reference.py defines the result.
#include "guide.h"

#include <math.h>

#include "frame.h"

// Unsure pixels are scattered, so they are gathered into batches, one pixel a vector lane.
enum { BATCH = 32, AROUND = 8, PER_CIRCLE = 10 };
typedef float lanes[BATCH];
#define EACH_LANE for (int i = 0; i < BATCH; i++)

typedef struct {
  const np_guide_settings *settings;
  const float *depth, *confidence;
  const uint8_t *picture;
  int is_inside;  // No neighbour of these pixels lies on or past the image's border.
  int32_t x[BATCH], y[BATCH], at[BATCH], colour[BATCH];
  lanes own, nearest, farthest, pulls[NP_GUIDE_CIRCLES], features[NP_GUIDE_FEATURES];
} batch;

typedef struct {
  lanes weight, step, jump, size, spread;
} moments;

NP_INLINE float at_most(float value, float ceiling) { return value < ceiling ? value : ceiling; }

NP_INLINE int32_t colour_at(const uint8_t *picture, int32_t at) {
  const uint8_t *pixel = picture + 3 * (int64_t)at;
  return pixel[0] | pixel[1] << 8 | pixel[2] << 16;
}

NP_INLINE float channel_gap(int32_t a, int32_t b, int shift) {
  return fabsf((float)((a >> shift & 255) - (b >> shift & 255)));
}

static void average(moments *restrict m, lanes *weights, lanes *step, lanes *jump) {
  EACH_LANE {
    float weight = 0, steps = 0, jumps = 0, sizes = 0, squares = 0;
    NP_UNROLL for (int k = 0; k < AROUND; k++) {
      const float w = weights[k][i], j = jump[k][i];
      weight += w;
      steps += w * step[k][i];
      jumps += w * j;
      sizes += w * fabsf(j);
      squares += w * (j * j);
    }
    const float mean = jumps / weight;
    m->weight[i] = weight;
    m->step[i] = steps / weight;
    m->jump[i] = mean;
    m->size[i] = sizes / weight;
    m->spread[i] = sqrtf(at_least(squares / weight - mean * mean, 0));
  }
}

typedef struct {
  lanes depth, confidence;
  int32_t colour[BATCH];
} neighbours;

static void gather(neighbours *restrict n, const batch *restrict b, const int32_t offset[2]) {
  const int width = b->settings->width, height = b->settings->height;
  if (b->is_inside) {
    const int64_t shift = offset[0] * width + offset[1];
    const float *depth = b->depth + shift, *confidence = b->confidence + shift;
    const uint8_t *picture = b->picture + 3 * shift;
    EACH_LANE {
      const int64_t at = b->at[i];
      n->depth[i] = depth[at];
      n->confidence[i] = confidence[at];
      memcpy(&n->colour[i], picture + 3 * at, 4);  // The fourth byte goes unused.
    }
    return;
  }
  EACH_LANE {
    const int32_t at = min_int(max_int(b->y[i] + offset[0], 0), height - 1) * width +
                       min_int(max_int(b->x[i] + offset[1], 0), width - 1);
    n->depth[i] = b->depth[at];
    n->confidence[i] = b->confidence[at];
    n->colour[i] = colour_at(b->picture, at);
  }
}

// Leaves the circle's second and third features still to be multiplied by the side.
static void look_around(batch *restrict b, int circle) {
  const np_guide_settings *s = b->settings;
  lanes step[AROUND], jump[AROUND], plain[AROUND], alike[AROUND], difference[AROUND];
  lanes contrast = {0}, scale;
  const float noise = s->noise;
  neighbours around[AROUND];
  for (int k = 0; k < AROUND; k++) gather(&around[k], b, s->offsets[circle][k]);
  for (int k = 0; k < AROUND; k++) {
    const float *depth = around[k].depth, *confidence = around[k].confidence;
    const int32_t *colour = around[k].colour;
    EACH_LANE {
      const float own = b->own[i], other = present_or(depth[i], own);
      const float trust = confidence[i] * confidence[i] + 0.05f;
      const float gap = channel_gap(colour[i], b->colour[i], 0) +
                        channel_gap(colour[i], b->colour[i], 8) +
                        channel_gap(colour[i], b->colour[i], 16);
      step[k][i] = other - own;
      jump[k][i] = step[k][i] / (fabsf(step[k][i]) + 0.2f * (other + own));
      plain[k][i] = depth[i] > 0 ? trust : 1e-6f;
      difference[k][i] = at_least(gap - noise, 0);
      contrast[i] += difference[k][i];
      b->nearest[i] = at_most(b->nearest[i], other);
      b->farthest[i] = at_least(b->farthest[i], other);
    }
  }
  EACH_LANE {
    contrast[i] /= AROUND;
    scale[i] = 1 / (0.5f * contrast[i] + 6);
  }
  for (int k = 0; k < AROUND; k++) {
    EACH_LANE {
      const float scaled = difference[k][i] * scale[i], unlikeness = 1 + scaled * scaled;
      alike[k][i] = plain[k][i] / (unlikeness * unlikeness);
    }
  }
  moments a, p;
  average(&a, alike, step, jump);
  average(&p, plain, step, jump);
  lanes *features = b->features + PER_CIRCLE * circle;
  EACH_LANE {
    b->pulls[circle][i] = a.step[i] - p.step[i];
    features[0][i] = fabsf(a.jump[i] - p.jump[i]);
    features[1][i] = a.jump[i] - p.jump[i];
    features[2][i] = a.jump[i];
    features[3][i] = a.size[i];
    features[4][i] = p.size[i];
    features[5][i] = a.spread[i];
    features[6][i] = p.spread[i];
    features[7][i] = a.weight[i] / p.weight[i];
    features[8][i] = contrast[i] / (contrast[i] + 30);
    features[9][i] = p.weight[i] / AROUND;
  }
}

NP_INLINE void dense(float *restrict out, lanes *in, const float *weights, int count, float bias) {
  quad sums[BATCH / 4];
  NP_UNROLL for (int q = 0; q < BATCH / 4; q++) sums[q] = (quad){bias, bias, bias, bias};
  for (int j = 0; j < count; j++) {
    NP_UNROLL for (int q = 0; q < BATCH / 4; q++) sums[q] += weights[j] * ((quad *)in[j])[q];
  }
  memcpy(out, sums, sizeof sums);
}

// Lanes from `count` on repeat the first pixel.
static void move(batch *restrict b, int count, int reach, float *guided) {
  const np_guide_settings *s = b->settings;
  lanes *of_pixel = b->features + PER_CIRCLE * NP_GUIDE_CIRCLES;
  lanes side = {0}, hidden[NP_GUIDE_HIDDEN], scores;
  b->is_inside = 1;
  EACH_LANE {
    const int x = b->x[i] = b->x[i < count ? i : 0], y = b->y[i] = b->y[i < count ? i : 0];
    const int32_t at = b->at[i] = y * s->width + x;
    b->is_inside &= min_int(min_int(x, s->width - 1 - x), min_int(y, s->height - 1 - y)) > reach;
    b->own[i] = b->nearest[i] = b->farthest[i] = b->depth[at];
    b->colour[i] = colour_at(b->picture, at);
    of_pixel[0][i] = b->confidence[at];
    of_pixel[1][i] = s->fineness;
  }
  for (int circle = 0; circle < NP_GUIDE_CIRCLES; circle++) {
    look_around(b, circle);
    EACH_LANE side[i] += b->features[PER_CIRCLE * circle + 1][i];
  }
  EACH_LANE of_pixel[2][i] = side[i] = side[i] / (fabsf(side[i]) + 0.02f);
  for (int circle = 0; circle < NP_GUIDE_CIRCLES; circle++) {
    EACH_LANE b->features[PER_CIRCLE * circle + 1][i] *= side[i];
    EACH_LANE b->features[PER_CIRCLE * circle + 2][i] *= side[i];
  }
  for (int h = 0; h < NP_GUIDE_HIDDEN; h++) {
    dense(hidden[h], b->features, s->hidden_weights[h], NP_GUIDE_FEATURES, s->hidden_bias[h]);
    EACH_LANE hidden[h][i] = at_least(hidden[h][i], 0);
  }
  for (int circle = 0; circle < NP_GUIDE_CIRCLES; circle++) {
    dense(scores, hidden, s->gain_weights[circle], NP_GUIDE_HIDDEN, s->gain_bias[circle]);
    EACH_LANE {
      b->own[i] += (scores[i] + sqrtf(scores[i] * scores[i] + 0.0625f)) * b->pulls[circle][i];
    }
  }
  EACH_LANE guided[b->at[i]] = at_most(at_least(b->own[i], b->nearest[i]), b->farthest[i]);
}

void np_guide(const np_guide_settings *settings, const float *depth, const float *confidence,
              const uint8_t *picture, float *guided) {
  batch b = {.settings = settings, .depth = depth, .confidence = confidence, .picture = picture};
  int count = 0, reach = 0;
  for (int k = 0; k < NP_GUIDE_CIRCLES * AROUND; k++) {
    const int32_t *offset = settings->offsets[k / AROUND][k % AROUND];
    reach = max_int(reach, max_int(max_int(offset[0], -offset[0]), max_int(offset[1], -offset[1])));
  }
  const float sure = settings->sure;
  for (int y = 0, at = 0; y < settings->height; y++) {
    for (int x = 0; x < settings->width; x++, at++) {
      if (!(confidence[at] < sure && depth[at] > 0)) continue;
      b.x[count] = x;
      b.y[count] = y;
      if (++count < BATCH) continue;
      move(&b, count, reach, guided);
      count = 0;
    }
  }
  if (count) move(&b, count, reach, guided);
}
