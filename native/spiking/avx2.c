#include <immintrin.h>

#include "isa.h"

NP_INLINE __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }
NP_INLINE void store(void *to, __m256i value) { _mm256_storeu_si256((__m256i *)to, value); }
NP_INLINE __m256i widened(const int16_t *from) {
  return _mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)from));
}

NP_INLINE void add_spikes(int32_t *sums, const int16_t *weights, int lanes, const np_spike *spikes,
                          int64_t count) {
  __m256i low = load(sums), high = load(sums + 8);
  for (int64_t i = 0; i < count; i++) {
    const int16_t *row = weights + spikes[i].channel * lanes;
    const __m256i times = _mm256_set1_epi32(spikes[i].count);  // Its upper half cancels the sign's.
    low = _mm256_add_epi32(low, _mm256_madd_epi16(widened(row), times));
    high = _mm256_add_epi32(high, _mm256_madd_epi16(widened(row + 8), times));
  }
  store(sums, low), store(sums + 8, high);
}

NP_INLINE uint32_t update(const np_neurons *n, int at, int lane, int *charged) {
  const __m256i old = load(n->membranes + at), leak = load(n->leak + lane);
  const __m256i size = _mm256_mulhi_epu16(_mm256_abs_epi16(old), _mm256_add_epi16(leak, leak));
  const __m256i kept = _mm256_sign_epi16(size, old);
  const __m256i low =
      _mm256_add_epi32(_mm256_add_epi32(load(n->sums + at), widened(n->bias + lane)),
                       _mm256_cvtepi16_epi32(_mm256_castsi256_si128(kept)));
  const __m256i high =
      _mm256_add_epi32(_mm256_add_epi32(load(n->sums + at + 8), widened(n->bias + lane + 8)),
                       _mm256_cvtepi16_epi32(_mm256_extracti128_si256(kept, 1)));
  __m256i v = _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), 0xD8);
  v = _mm256_max_epi16(v, _mm256_set1_epi16(-32767));
  const __m256i fired = _mm256_cmpgt_epi16(v, _mm256_set1_epi16((int16_t)(n->threshold - 1)));
  const __m256i drop = n->subtracts ? _mm256_set1_epi16(n->threshold) : v;
  v = _mm256_sub_epi16(v, _mm256_and_si256(drop, fired));
  store(n->membranes + at, v);
  store(n->sums + at, _mm256_setzero_si256()), store(n->sums + at + 8, _mm256_setzero_si256());
  *charged |= !_mm256_testz_si256(v, v);
  return (uint32_t)_mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(fired), _mm256_extracti128_si256(fired, 1)));
}

#define LAYER_STEP np_spiking_avx2
#include "layer.h"
