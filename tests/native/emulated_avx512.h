// SIMDe stands in for AVX-512, so that those kernels are tested on any x86 machine.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <string.h>

#define FINISH(value) (void)(value)

// Debian 12's SIMDe lacks this one.
static inline __m512i shift_each_right(__m512i values, __m512i counts) {
  simde__m512i_private v = simde__m512i_to_private(values), c = simde__m512i_to_private(counts);
  for (int i = 0; i < 2; i++) v.m256i[i] = _mm256_srav_epi32(v.m256i[i], c.m256i[i]);
  return simde__m512i_from_private(v);
}
#undef _mm512_srav_epi32
#define _mm512_srav_epi32 shift_each_right

// And these three.
#define WIDEN(name, from_type, element, field)                                                \
  static inline __m512i name(from_type narrow) {                                              \
    simde__m512i_private wide;                                                                \
    element elements[sizeof narrow / sizeof(element)];                                        \
    memcpy(elements, &narrow, sizeof elements);                                               \
    for (size_t i = 0; i < sizeof narrow / sizeof(element); i++) wide.field[i] = elements[i]; \
    return simde__m512i_from_private(wide);                                                   \
  }
WIDEN(widen_bytes, __m128i, uint8_t, i32)
WIDEN(widen_words, __m256i, int16_t, i32)
WIDEN(bytes_to_words, __m256i, uint8_t, i16)
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi32 widen_bytes
#define _mm512_cvtepi16_epi32 widen_words
#define _mm512_cvtepu8_epi16 bytes_to_words

// Its alias for this one takes the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
