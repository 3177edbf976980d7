// SIMDe stands in for AVX-512, so that those kernels are tested on any x86 machine.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define FINISH(value) (void)(value)

// Debian 12's SIMDe lacks this one.
static inline __m512i shift_each_right(__m512i values, __m512i counts) {
  simde__m512i_private v = simde__m512i_to_private(values), c = simde__m512i_to_private(counts);
  for (int i = 0; i < 2; i++) v.m256i[i] = _mm256_srav_epi32(v.m256i[i], c.m256i[i]);
  return simde__m512i_from_private(v);
}
#undef _mm512_srav_epi32
#define _mm512_srav_epi32 shift_each_right

// Its alias for this one takes the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
