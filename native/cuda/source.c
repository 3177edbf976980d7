// The CUDA kernels' text, in the order it is compiled. It travels inside the library, so that an
// installation always has the text that matches its C kernels.
#include "neuro_perception.h"

#define TEXT(file) ".incbin \"" NP_SOURCE_DIR "/" file "\"\n"

// clang-format off
__asm__(".pushsection .rodata\n"
        "cuda_text:\n"
        TEXT("cuda/prelude.cuh")
        TEXT("depth/types.h") TEXT("depth/pixels.h") TEXT("depth/points.h") TEXT("depth/pattern.h")
        TEXT("cuda/vectors.cuh") TEXT("depth/formulas.h") TEXT("spiking/neuron.h")
        TEXT("cuda/network.cuh") TEXT("cuda/depth.cuh") TEXT("cuda/spiking.cuh")
        ".byte 0\n"
        ".popsection\n");
// clang-format on

extern const char cuda_text[] __attribute__((visibility("hidden")));

const char *np_cuda_source(void) { return cuda_text; }
