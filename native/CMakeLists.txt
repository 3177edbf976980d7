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

add_library(neuro_perception_native SHARED
  isa.c plan.c pool.c kernels/portable.c
  depth/blend.c depth/cloud.c depth/features.c depth/fill.c depth/frame.c depth/project.c
  depth/returns.c)
target_link_libraries(neuro_perception_native PRIVATE Threads::Threads m)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(neuro_perception_native PRIVATE kernels/avx2.c kernels/avx512vnni.c)
  set_source_files_properties(kernels/avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  if(NP_EMULATE_AVX512)  # For tests on machines without AVX-512: SIMDe stands in for it.
    target_compile_definitions(neuro_perception_native PRIVATE NP_EMULATE_AVX512)
    set(avx512_flags -mavx2 -Wno-psabi -O1)
  else()
    set(avx512_flags -mavx512f -mavx512bw -mavx512vnni)
  endif()
  set_source_files_properties(kernels/avx512vnni.c PROPERTIES COMPILE_OPTIONS "${avx512_flags}")

  # The per-pixel loops are plain C, compiled a second time for wider vectors.
  add_library(neuro_perception_pixels_avx2 OBJECT depth/blend.c depth/features.c depth/fill.c)
  target_compile_options(neuro_perception_pixels_avx2 PRIVATE -mavx2)
  target_compile_definitions(neuro_perception_pixels_avx2 PRIVATE NP_PIXELS_AVX2)
  target_sources(neuro_perception_native PRIVATE $<TARGET_OBJECTS:neuro_perception_pixels_avx2>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(neuro_perception_native PRIVATE kernels/neon.c kernels/neondot.c)
  set_source_files_properties(kernels/neondot.c
    PROPERTIES COMPILE_OPTIONS -march=armv8.2-a+dotprod)
endif()
