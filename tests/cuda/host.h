// Lets a C++ compiler build the CUDA kernels, and runs them on the host. Each thread of a block is
// a fiber that runs until its next barrier, so a missing barrier gives wrong results here too.
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(threads)

static struct {
  unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

template <typename T, typename U>
static void atomicAdd(T *at, U value) {
  *at += value;
}
template <typename T>
static void atomicMax(T *at, T value) {
  *at = value > *at ? value : *at;
}
template <typename T>
static void atomicMin(T *at, T value) {
  *at = value < *at ? value : *at;
}

static int __dp4a(int a, int b, int sum) {
  for (int i = 0; i < 32; i += 8) sum += (int8_t)(a >> i) * (int8_t)(b >> i);
  return sum;
}

namespace host {

enum { MOST_THREADS = 1024, STACK = 32 << 10 };
static jmp_buf scheduler, fibers[MOST_THREADS];
static unsigned created, at_barrier;
static void (*kernel)(const void *);
static const void *arguments;

static __attribute__((noinline)) void yield() {
  if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

static void fiber() {
  for (;;) yield(), kernel(arguments);
}

static __attribute__((noinline)) void create() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(STACK), 0, STACK};
  makecontext(&context, fiber, 0);
  threadIdx.x = created++;
  if (!_setjmp(scheduler)) setcontext(&context);
}

static __attribute__((noinline)) void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

// False if some threads of a block end while others wait at a barrier.
static bool run(const unsigned *shape) {
  gridDim = {shape[0], shape[1]}, blockDim = {shape[2], 1};
  while (created < blockDim.x) create();
  static unsigned turn;
  for (unsigned block = 0; block < gridDim.x * gridDim.y; block++) {
    blockIdx = {(gridDim.x - 1) - block % gridDim.x, block / gridDim.x};
    const bool is_reversed = ++turn % 2;  // No result may depend on the order.
    do {
      at_barrier = 0;
      for (unsigned i = 0; i < blockDim.x; i++) resume(is_reversed ? blockDim.x - 1 - i : i);
      if (at_barrier && at_barrier != blockDim.x) return created = 0;
    } while (at_barrier);
  }
  return true;
}

template <typename T>
static size_t size_taken(void (*)(T)) {
  return sizeof(T);
}
template <typename T>
static void call(void (*function)(T), const void *struct_bytes) {
  function(*(const T *)struct_bytes);
}

}  // namespace host

static void __syncthreads() { host::at_barrier++, host::yield(); }

#define LAUNCHER(name)                                                                  \
  extern "C" bool launch_##name(const unsigned *shape, const void *data, size_t size) { \
    host::kernel = [](const void *given) { host::call(name, given); };                  \
    host::arguments = data;                                                             \
    return size == host::size_taken(name) && host::run(shape);                          \
  }
