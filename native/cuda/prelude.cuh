// NVRTC has no standard headers. runtime/cuda/source.py joins these files and drops each #include.
//
// A kernel takes one struct by value. Python finds the fields by name, so in the structs marked
// ARGUMENTS each is a pointer or an int64_t.
#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define INT8_MIN (-128)
#define INT8_MAX 127
#undef NAN
#define NAN __int_as_float(0x7fc00000)  // the CPU's bits
#endif

#define NP_INLINE static __device__ __forceinline__
#define NP_UNROLL _Pragma("unroll")
#define KERNEL extern "C" __global__ void
#define ARGUMENTS struct

NP_INLINE int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }
NP_INLINE int32_t within(int32_t value, int32_t low, int32_t high) {
  return value < low ? low : value > high ? high : value;
}
