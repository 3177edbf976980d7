// One step of training's neuron, for C and CUDA alike: a threshold of 1, a reset to 0 and the
// arctan surrogate. training/spiking/neurons.py has the plain form.
#pragma once

#include <math.h>

#define LIF_FLOOR (-8.0f)

// From one membrane before its reset to the next. Tiny values are dropped, as they would be slow.
NP_INLINE float lif_charge(float before, float leak, float current) {
  const float is_live = (before < 1) & (fabsf(before) > 1e-6f);
  const float v = leak * before * is_live + current;
  return v < LIF_FLOOR ? LIF_FLOOR : v;
}

// The current's gradient, from the spike's and from what the next step sends back.
NP_INLINE float lif_gradient(float membrane, float given, float later) {
  const float over = 3.14159265f * (membrane - 1), kept = membrane < 1 ? 1.0f : 0.0f;
  const float sum = given / (1 + over * over) + kept * later;
  return (membrane > LIF_FLOOR) & (fabsf(sum) > 1e-20f) ? sum : 0;
}
