// Image guidance: part of the library's interface, as neuro_perception.h is.
#pragma once

#include "neuro_perception.h"

enum { NP_GUIDE_CIRCLES = 3, NP_GUIDE_FEATURES = 10 * NP_GUIDE_CIRCLES + 3, NP_GUIDE_HIDDEN = 24 };

typedef struct {
  int32_t width, height, offsets[NP_GUIDE_CIRCLES][8][2];  // rows, then columns
  float sure, fineness, noise;
  float hidden_weights[NP_GUIDE_HIDDEN][NP_GUIDE_FEATURES], hidden_bias[NP_GUIDE_HIDDEN];
  float gain_weights[NP_GUIDE_CIRCLES][NP_GUIDE_HIDDEN], gain_bias[NP_GUIDE_CIRCLES];
} np_guide_settings;

// `picture` is height x width x 3.
NP_API void np_guide(const np_isa *isa, const np_guide_settings *settings, const float *depth,
                     const float *confidence, const uint8_t *picture, float *guided);
