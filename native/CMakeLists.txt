cmake_minimum_required(VERSION 3.16)
project(neuro_perception_native C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

# Fused multiply-add would change bits between machines. The other two flags change no result;
# they let loops with a square root or a select be vectorised.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

set(pixel_loops
  depth/blend.c depth/cloud.c depth/features.c depth/fill.c depth/guide.c depth/hidden.c
  depth/nearest.c depth/project.c simulation/draw.c spiking/lif.c)
set(lane_kernels kernels/convolution.c kernels/peak.c kernels/sparse.c)
add_library(neuro_perception_native SHARED
  cuda/source.c demand.c isa.c plan.c pool.c ${lane_kernels} kernels/portable.c
  depth/alignment.c depth/frame.c depth/lone.c depth/obstacles.c
  depth/returns.c depth/tiles.c depth/triangles.c ${pixel_loops}
  events/decode.c events/focus.c events/noise.c events/stream.c simulation/film.c
  motion/field.c motion/looming.c motion/poles.c motion/regions.c spiking/portable.c spiking/step.c)
target_link_libraries(neuro_perception_native PRIVATE Threads::Threads m)
file(GLOB cuda_text cuda/*.cuh depth/*.h spiking/neuron.h)
set_source_files_properties(cuda/source.c PROPERTIES OBJECT_DEPENDS "${cuda_text}"
  COMPILE_DEFINITIONS "NP_SOURCE_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}\"")

# Only these objects may use more than the architecture's baseline.
function(add_variant name sources)
  add_library(neuro_perception_${name} OBJECT ${sources})
  target_compile_options(neuro_perception_${name} PRIVATE ${ARGN})
  target_compile_definitions(neuro_perception_${name} PRIVATE NP_VARIANT=${name})
  target_sources(neuro_perception_native PRIVATE $<TARGET_OBJECTS:neuro_perception_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  set(vnni -mavx512vnni)
  if(NP_EMULATE_AVX512)  # For tests, which supply emulated_avx512.h.
    add_compile_definitions(NP_EMULATE_AVX512)
    set(avx512 -mavx2 -Wno-psabi)
    set(vnni "")
  endif()
  add_variant(avx2 "kernels/avx2.c;${lane_kernels};spiking/avx2.c;${pixel_loops}"
    -mavx2 -DNP_AVX2)
  add_variant(avx512 "kernels/avx512.c;${lane_kernels};${pixel_loops}" ${avx512} -DNP_AVX512)
  add_variant(avx512vnni "kernels/avx512vnni.c;${lane_kernels}"
    ${avx512} ${vnni} -DNP_AVX512 -DNP_VNNI)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(neuro_perception_native PRIVATE spiking/neon.c)
  # GCC's first scheduling pass multiplies ahead until the sums spill.
  set(neon -DNP_NEON $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_variant(neon "kernels/neon.c;${lane_kernels}" ${neon})
  add_variant(neondot "kernels/neondot.c;${lane_kernels}" -march=armv8.2-a+dotprod ${neon})
endif()
