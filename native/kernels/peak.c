// The multiplying instruction alone, on registers: the limit that benchmarks hold kernels against.
#include "isa.h"

#if defined(NP_EMULATE_AVX512) || !(defined(NP_AVX512) || defined(NP_AVX2) || defined(NP_NEON))

int64_t NP_PIXELS(np_peak)(int32_t bytes, int64_t rounds) { return 0 * bytes * rounds; }

#else

#if defined(NP_NEON)
#define OPERANDS(instruction, result, input) instruction " %0." result ", %1." input ", %1." input
#define WORDS OPERANDS("smlal", "4s", "4h")
#ifdef __ARM_FEATURE_DOTPROD
#define BYTES OPERANDS("sdot", "4s", "16b")
enum { BYTE_PRODUCTS = 16, WORD_PRODUCTS = 4, WIDTH = 16 };
#else
#define BYTES OPERANDS("smlal", "8h", "8b")
enum { BYTE_PRODUCTS = 8, WORD_PRODUCTS = 4, WIDTH = 16 };
#endif
#define REGISTER "w"
#else
#ifdef NP_VNNI
#define BYTES "vpdpbusd %1, %1, %0"
#define WORDS "vpdpwssd %1, %1, %0"
#else
#define BYTES "vpmaddubsw %1, %1, %0"
#define WORDS "vpmaddwd %1, %1, %0"
#endif
#ifdef NP_AVX512
enum { BYTE_PRODUCTS = 64, WORD_PRODUCTS = 32, WIDTH = 64 };
#else
enum { BYTE_PRODUCTS = 32, WORD_PRODUCTS = 16, WIDTH = 32 };
#endif
#define REGISTER "v"
#endif

enum { CHAINS = 12 };  // enough to hide the latency
typedef int32_t vector __attribute__((vector_size(WIDTH)));

#define REPEAT(instruction)                                                    \
  for (int64_t round = 0; round < rounds; round++) {                           \
    NP_UNROLL                                                                  \
    for (int i = 0; i < CHAINS; i++) {                                         \
      __asm__ volatile(instruction : "+" REGISTER(sums[i]) : REGISTER(given)); \
    }                                                                          \
  }

int64_t NP_PIXELS(np_peak)(int32_t bytes, int64_t rounds) {
  vector sums[CHAINS] = {0};
  const vector given = sums[0] + 0x01020304;
  if (bytes == 1) {
    REPEAT(BYTES)
  } else {
    REPEAT(WORDS)
  }
  return rounds * CHAINS * (bytes == 1 ? BYTE_PRODUCTS : WORD_PRODUCTS);
}

#endif
