// Moves unsure depths by the camera's image. depth/completion/guidance/reference.py defines the
// result.
#include "frame.h"
#include "vectors.h"

// Unsure pixels lie in short runs, which are packed into batches, one pixel a vector lane.
enum { VECTORS = 4, BATCH = VECTORS * LANES, AROUND = 8, PER_CIRCLE = 10 };
enum { NEIGHBOURS = NP_GUIDE_CIRCLES * AROUND, OWN = NEIGHBOURS };
enum { FEATURES_OF_PIXEL = PER_CIRCLE * NP_GUIDE_CIRCLES };
typedef floats lanes[VECTORS];

// A run is copied as a whole vector, whose end the next run overwrites.
typedef struct {
  float depth[BATCH + LANES], confidence[BATCH + LANES];
  int32_t colour[BATCH + LANES];
} pixels;

typedef struct {
  const np_guide_settings *settings;
  const float *depth, *confidence;
  const uint8_t *picture;
  float *guided;
  int count, reach;
  int32_t shifts[NEIGHBOURS + 1], at[BATCH + LANES];
  pixels around[NEIGHBOURS + 1];
  lanes nearest, farthest, pulls[NP_GUIDE_CIRCLES], features[NP_GUIDE_FEATURES];
} batch;

typedef struct {
  floats weight, step, jump, size, spread;
} moments;

// The sums are of the weights, and of the weights times each value. `spread` is of the squares.
NP_INLINE void add_to(moments *sums, floats weight, floats step, floats jump) {
  sums->weight += weight;
  sums->step += weight * step;
  sums->jump += weight * jump;
  sums->size += weight * magnitude(jump);
  sums->spread += weight * (jump * jump);
}

NP_INLINE moments means_of(moments sums) {
  const floats mean = sums.jump / sums.weight;
  return (moments){sums.weight, sums.step / sums.weight, mean, sums.size / sums.weight,
                   root(larger(sums.spread / sums.weight - mean * mean, all_floats(0)))};
}

// Leaves the circle's second and third features still to be multiplied by the side. Each loop
// runs over independent vectors, which hides the latency of its divisions.
static void look_around(batch *restrict b, int circle) {
  lanes step[AROUND], jump[AROUND], plain[AROUND], alike[AROUND], contrast, scale;
  const pixels *own = b->around + OWN, *around = b->around + circle * AROUND;
  const float noise = b->settings->noise;
  for (int v = 0; v < VECTORS; v++) {
    const floats here = floats_at(own->depth + v * LANES);
    const ints colour = ints_at(own->colour + v * LANES);
    floats total = all_floats(0), nearest = b->nearest[v], farthest = b->farthest[v];
    for (int k = 0; k < AROUND; k++) {
      const floats depth = floats_at(around[k].depth + v * LANES);
      const floats confidence = floats_at(around[k].confidence + v * LANES);
      const floats other = pick(depth > 0.0f, depth, here), change = other - here;
      const floats gap = to_floats(colour_gap(ints_at(around[k].colour + v * LANES), colour));
      step[k][v] = change;
      jump[k][v] = change / (magnitude(change) + 0.2f * (other + here));
      plain[k][v] = pick(depth > 0.0f, confidence * confidence + 0.05f, all_floats(1e-6f));
      total += alike[k][v] = larger(gap - noise, all_floats(0));
      nearest = smaller(nearest, other);
      farthest = larger(farthest, other);
    }
    b->nearest[v] = nearest;
    b->farthest[v] = farthest;
    contrast[v] = total / (float)AROUND;
    scale[v] = 1.0f / (0.5f * contrast[v] + 6.0f);
  }
  for (int i = 0; i < AROUND * VECTORS; i++) {
    const int v = i / AROUND, k = i % AROUND;
    const floats scaled = alike[k][v] * scale[v], unlikeness = 1.0f + scaled * scaled;
    alike[k][v] = plain[k][v] / (unlikeness * unlikeness);
  }
  lanes *features = b->features + PER_CIRCLE * circle;
  for (int v = 0; v < VECTORS; v++) {
    moments a = {0}, p = {0};
    NP_UNROLL
    for (int k = 0; k < AROUND; k++) {
      add_to(&a, alike[k][v], step[k][v], jump[k][v]);
      add_to(&p, plain[k][v], step[k][v], jump[k][v]);
    }
    a = means_of(a);
    p = means_of(p);
    b->pulls[circle][v] = a.step - p.step;
    features[0][v] = magnitude(a.jump - p.jump);
    features[1][v] = a.jump - p.jump;
    features[2][v] = a.jump;
    features[3][v] = a.size;
    features[4][v] = p.size;
    features[5][v] = a.spread;
    features[6][v] = p.spread;
    features[7][v] = a.weight / p.weight;
    features[8][v] = contrast[v] / (contrast[v] + 30.0f);
    features[9][v] = p.weight / (float)AROUND;
  }
}

// Three outputs at a time, which share the loads of their inputs.
enum { OUTPUTS_AT_ONCE = 3 };
NP_INLINE void dense(lanes *restrict out, lanes *in, const float *weights, const int count,
                     const float *bias) {
  floats sums[OUTPUTS_AT_ONCE * VECTORS];
  NP_UNROLL
  for (int i = 0; i < OUTPUTS_AT_ONCE * VECTORS; i++)
    sums[i] = all_floats(bias[i % OUTPUTS_AT_ONCE]);
  for (int j = 0; j < count; j++) {
    NP_UNROLL
    for (int i = 0; i < OUTPUTS_AT_ONCE * VECTORS; i++) {
      sums[i] += weights[i % OUTPUTS_AT_ONCE * count + j] * in[j][i / OUTPUTS_AT_ONCE];
    }
  }
  NP_UNROLL
  for (int i = 0; i < OUTPUTS_AT_ONCE * VECTORS; i++)
    out[i % OUTPUTS_AT_ONCE][i / OUTPUTS_AT_ONCE] = sums[i];
}
_Static_assert(NP_GUIDE_HIDDEN % OUTPUTS_AT_ONCE == 0 && +NP_GUIDE_CIRCLES == +OUTPUTS_AT_ONCE, "");

// Lanes from `count` on hold other pixels, whose results go unused.
static void move(batch *restrict b) {
  const np_guide_settings *s = b->settings;
  const pixels *own = b->around + OWN;
  lanes hidden[NP_GUIDE_HIDDEN], scores[NP_GUIDE_CIRCLES], moved;
  memcpy(b->nearest, own->depth, sizeof(lanes));
  memcpy(b->farthest, own->depth, sizeof(lanes));
  for (int circle = 0; circle < NP_GUIDE_CIRCLES; circle++) look_around(b, circle);
  for (int v = 0; v < VECTORS; v++) {
    floats side = all_floats(0);
    for (int at = 0; at < FEATURES_OF_PIXEL; at += PER_CIRCLE) side += b->features[at + 1][v];
    side /= magnitude(side) + 0.02f;
    for (int at = 0; at < FEATURES_OF_PIXEL; at += PER_CIRCLE) {
      b->features[at + 1][v] *= side;
      b->features[at + 2][v] *= side;
    }
    b->features[FEATURES_OF_PIXEL][v] = floats_at(own->confidence + v * LANES);
    b->features[FEATURES_OF_PIXEL + 1][v] = all_floats(s->fineness);
    b->features[FEATURES_OF_PIXEL + 2][v] = side;
  }
  const float *weights = (const float *)s->hidden_weights;
  for (int h = 0; h < NP_GUIDE_HIDDEN; h += OUTPUTS_AT_ONCE) {
    dense(hidden + h, b->features, weights + h * NP_GUIDE_FEATURES, NP_GUIDE_FEATURES,
          s->hidden_bias + h);
  }
  for (int h = 0; h < NP_GUIDE_HIDDEN; h++) {
    for (int v = 0; v < VECTORS; v++) hidden[h][v] = larger(hidden[h][v], all_floats(0));
  }
  dense(scores, hidden, (const float *)s->gain_weights, NP_GUIDE_HIDDEN, s->gain_bias);
  for (int v = 0; v < VECTORS; v++) {
    floats depth = floats_at(own->depth + v * LANES);
    for (int circle = 0; circle < NP_GUIDE_CIRCLES; circle++) {
      const floats score = scores[circle][v];
      depth += (score + root(score * score + 0.0625f)) * b->pulls[circle][v];
    }
    moved[v] = smaller(larger(depth, b->nearest[v]), b->farthest[v]);
  }
  for (int i = 0; i < b->count; i++) b->guided[b->at[i]] = ((const float *)moved)[i];
  b->count = 0;
}

// A pixel whose neighbours may lie past the image's border.
static void take_one(batch *restrict b, int x, int y) {
  const int width = b->settings->width, height = b->settings->height;
  for (int k = 0; k <= NEIGHBOURS; k++) {
    const int32_t none[2] = {0};
    const int32_t *offset = k == OWN ? none : b->settings->offsets[k / AROUND][k % AROUND];
    const int64_t at = min_int(max_int(y + offset[0], 0), height - 1) * width +
                       min_int(max_int(x + offset[1], 0), width - 1);
    const uint8_t *pixel = b->picture + 3 * at;
    b->around[k].depth[b->count] = b->depth[at];
    b->around[k].confidence[b->count] = b->confidence[at];
    b->around[k].colour[b->count] = pixel[0] | pixel[1] << 8 | pixel[2] << 16;
  }
}

static void take_run(batch *restrict b, int x, int y, int length) {
  const int width = b->settings->width, height = b->settings->height;
  const int is_inner_row = y >= b->reach && y + b->reach + 1 < height;  // Vectors overrun.
  for (const int end = x + length; x < end;) {
    const int count = b->count, at = y * width + x;
    int taken = min_int(min_int(end - x, BATCH - count), LANES);
    if (is_inner_row && x >= b->reach && x + LANES + b->reach <= width) {
      const float *depth = b->depth + at, *confidence = b->confidence + at;
      const uint8_t *picture = b->picture + 3 * (int64_t)at;
      for (int k = 0; k <= NEIGHBOURS; k++) {
        const int64_t shift = b->shifts[k];
        *(floats *)(b->around[k].depth + count) = floats_at(depth + shift);
        *(floats *)(b->around[k].confidence + count) = floats_at(confidence + shift);
        *(ints *)(b->around[k].colour + count) = colours_at(picture + 3 * shift);
      }
    } else {
      take_one(b, x, y);
      taken = 1;
    }
    *(ints *)(b->at + count) = lane_numbers() + at;
    x += taken;
    if ((b->count += taken) == BATCH) move(b);
  }
}

// A bit for each unsure pixel of a part of a row, which it also copies.
NP_INLINE uint64_t unsure_among(const batch *b, int64_t at, int count) {
  const float sure = b->settings->sure, *depth = b->depth + at, *confidence = b->confidence + at;
  float *guided = b->guided + at;
  uint64_t bits = 0;
  int i = 0;
  for (; i + LANES <= count; i += LANES) {
    const floats own = *(floats *)(guided + i) = floats_at(depth + i);
    bits |= (uint64_t)lane_bits((floats_at(confidence + i) < sure) & (own > 0.0f)) << i;
  }
  for (; i < count; i++) {
    guided[i] = depth[i];
    bits |= (uint64_t)(confidence[i] < sure && depth[i] > 0) << i;
  }
  return bits;
}

void NP_PIXELS(np_guide)(const np_guide_settings *settings, const float *depth,
                         const float *confidence, const uint8_t *picture, float *guided) {
  enum { PART = 56 };  // Under 64, so that every run has an end.
  batch b __attribute__((aligned(64))) = {.settings = settings,
                                          .depth = depth,
                                          .confidence = confidence,
                                          .picture = picture,
                                          .guided = guided};
  const int width = settings->width;
  for (int k = 0; k < NEIGHBOURS; k++) {
    const int32_t *offset = settings->offsets[k / AROUND][k % AROUND];
    b.shifts[k] = offset[0] * width + offset[1];
    b.reach =
        max_int(b.reach, max_int(max_int(offset[0], -offset[0]), max_int(offset[1], -offset[1])));
  }
  for (int y = 0; y < settings->height; y++) {
    for (int x = 0; x < width; x += PART) {
      for (uint64_t bits = unsure_among(&b, (int64_t)y * width + x, min_int(PART, width - x));
           bits;) {
        const int first = __builtin_ctzll(bits), length = __builtin_ctzll(~(bits >> first));
        take_run(&b, x + first, y, length);
        bits &= UINT64_MAX << (first + length);
      }
    }
  }
  if (b.count) move(&b);
}
