// Chooses kernels at run time.
#include "isa.h"

#include <string.h>

#define LANES(variant) np_sparse_##variant, np_convolution_##variant, np_peak_##variant
#define PIXELS(variant)                                                                   \
  np_project_##variant, np_nearest_##variant, np_hidden_##variant, np_below_##variant,    \
      np_planes_##variant, np_features_##variant, np_blend_##variant, np_guide_##variant, \
      np_cloud_##variant, np_draw_##variant, np_lif_forward_##variant, np_lif_backward_##variant

static int always(void) { return 1; }

#if defined(__x86_64__)
static int has_avx2(void) { return __builtin_cpu_supports("avx2"); }

#ifdef NP_EMULATE_AVX512
#define has_avx512 has_avx2
#define has_avx512vnni has_avx2
#else
static int has_avx512(void) {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

static int has_avx512vnni(void) { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }
#endif
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>

static int has_dotprod(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

static const np_isa ISAS[] = {
#if defined(__x86_64__)
    {"avx512vnni", has_avx512vnni, 0x80, np_pointwise_avx512vnni, np_depthwise_avx512,
     LANES(avx512vnni), np_spiking_avx2, PIXELS(avx512)},
    {"avx512", has_avx512, 0x80, np_pointwise_avx512, np_depthwise_avx512, LANES(avx512),
     np_spiking_avx2, PIXELS(avx512)},
    {"avx2", has_avx2, 0x80, np_pointwise_avx2, np_depthwise_avx2, LANES(avx2), np_spiking_avx2,
     PIXELS(avx2)},
#elif defined(__aarch64__)
    {"neondot", has_dotprod, 0, np_pointwise_neondot, np_depthwise_neon, LANES(neondot),
     np_spiking_neon, PIXELS(base)},
    {"neon", always, 0, np_pointwise_neon, np_depthwise_neon, LANES(neon), np_spiking_neon,
     PIXELS(base)},
#endif
    {"portable", always, 0, np_pointwise_portable, np_depthwise_portable, LANES(base),
     np_spiking_portable, PIXELS(base)},
};

int32_t np_abi(void) { return NP_ABI; }

const np_isa *np_isa_find(const char *name) {
  for (size_t i = 0; i < sizeof ISAS / sizeof *ISAS; i++) {
    if (strcmp(ISAS[i].name, name) == 0 && ISAS[i].runs_here()) return &ISAS[i];
  }
  return NULL;
}

int32_t np_isa_flip(const np_isa *isa) { return isa->flip; }

int64_t np_peak(const np_isa *isa, int32_t bytes, int64_t rounds) {
  return isa->peak(bytes, rounds);
}
