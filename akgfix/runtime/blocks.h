/* Placed after fibers.h and before one of AKG's CUDA kernels, this makes it C++ for the
   host. Blocks run one by one. A block's threads are fibers, and each runs until it must wait.
   Both come in a shuffled order, so that a race shows as a wrong value. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define __CUDA_ARCH__ 800
#define __global__
#define __device__
#define __host__
#define __restrict__
#define __forceinline__ inline
#define __shared__ static __attribute__((used, section("shared_memory"), aligned(16)))
#define CUDART_INF_F INFINITY
#define CUDART_INF ((double)INFINITY)
#define CUDART_NAN_F NAN
#define CUDART_NAN ((double)NAN)

typedef long int64;
typedef _Float16 half;
static const int inff = 0x7f800000;
enum cudaError_t { cudaSuccess };
inline const char *cudaGetErrorString(cudaError_t) { return ""; }
struct dim3 { unsigned x, y, z; };
static dim3 gridDim, blockDim, blockIdx, threadIdx;

namespace emulator {
extern "C" char __start_shared_memory[], __stop_shared_memory[];
__shared__ char first_guard[1024];
static char *global_start, *global_end;

inline void require_aligned(const void *pointer, int alignment) {
  const char *const at = (const char *)pointer;
  const bool is_global = global_start <= at && at < global_end;
  const bool is_shared = __start_shared_memory <= at && at < __stop_shared_memory;
  if ((uintptr_t)at % alignment && (is_global || is_shared)) {
    fprintf(stderr, "a misaligned access of %d bytes, in thread %u of block %u\n", alignment,
            threadIdx.x, blockIdx.x);
    _exit(70);
  }
}

template <int SIZE, int ALIGNMENT> struct Vector {
  char bytes[SIZE];
  void operator=(const Vector &other) {
    require_aligned(this, ALIGNMENT), require_aligned(&other, ALIGNMENT);
    memmove(bytes, other.bytes, SIZE);
  }
};

template <typename To, typename From> To bits(From value) {
  To result;
  return memcpy(&result, &value, sizeof result), result;
}

static int threads, order[1024];
static dim3 indices[1024];
static uint64_t offered[1024];

/* As on a GPU, a barrier does not wait for a thread that has left the kernel. */
static void run_fibers(bool backwards) {
  for (FiberState released = DONE;;) {
    bool waiting[3] = {};
    for (int n = 0; n < threads; ++n) {
      Fiber *const fiber = &fibers[order[backwards ? threads - 1 - n : n]];
      if (fiber->state == released) threadIdx = indices[fiber - fibers], resume_fiber(fiber);
      waiting[fiber->state] = true;
    }
    if (!waiting[AT_SHUFFLE] && !waiting[AT_BARRIER]) return;
    released = waiting[AT_SHUFFLE] ? AT_SHUFFLE : AT_BARRIER;
  }
}

inline dim3 point(uint64_t n, dim3 size) {
  return {unsigned(n % size.x), unsigned(n / size.x % size.y), unsigned(n / size.x / size.y)};
}

inline uint64_t gcd(uint64_t a, uint64_t b) { return b ? gcd(b, a % b) : a; }

/* It starts no block after `seconds`, and gives the number that ran. The last and the first block
   always do, as the guards are there. */
static int64_t launch(void (*call)(), dim3 grid, dim3 block, bool waits, double seconds) {
  static int started;
  const clock_t start = clock();
  fiber_work = call, gridDim = grid, blockDim = block, threads = block.x * block.y * block.z;
  for (int n = 0; n < threads; ++n) {
    const int other = rand() % (n + 1);
    order[n] = order[other], order[other] = n;
    indices[n] = point(n, block);
    if (waits && n == started) start_fiber(&fibers[started++]);
  }
  const uint64_t blocks = (uint64_t)grid.x * grid.y * grid.z, others = blocks - 1;
  uint64_t step = others * 0.618, done = 0;
  while (others && gcd(step, others) != 1) ++step;
  for (uint64_t next = 0, work = 0; done < blocks; ++done, work += threads) {
    if (done > 1 && (work >= 1024 || done < 64)) {
      if (work = 0, clock() - start > seconds * CLOCKS_PER_SEC) break;
    }
    blockIdx = point(done ? next : others, grid);
    if (done) next = (next + step) % others;
    memset(__start_shared_memory, 0xff, __stop_shared_memory - __start_shared_memory);
    if (waits) run_fibers(done % 2);
    for (int n = 0; n < threads && !waits; ++n) threadIdx = indices[order[n]], call();
  }
  return done;
}
}  // namespace emulator

inline void __syncthreads() {
  asm volatile("" ::: "memory");
  wait_fiber(AT_BARRIER);
  asm volatile("" ::: "memory");
}

template <typename T> T __shfl_down_sync(unsigned, T value, int distance) {
  using namespace emulator;
  const int n = this_fiber - fibers;
  memcpy(&offered[n], &value, sizeof value);
  wait_fiber(AT_SHUFFLE);
  if (n % 32 + distance < 32) memcpy(&value, &offered[n + distance], sizeof value);
  wait_fiber(AT_SHUFFLE);
  return value;
}

/* No other thread runs meanwhile. */
template <typename T, typename U> T atomicCAS(T *cell, T expected, U value) {
  const T old = *cell;
  return *cell = old == expected ? T(value) : old, old;
}
template <typename T> void atomicAdd(T *cell, T value) { *cell += value; }
template <typename T> void atomicMax(T *cell, T value) { if (value > *cell) *cell = value; }
template <typename T> void atomicMin(T *cell, T value) { if (value < *cell) *cell = value; }

/* Like fmax and fmin, these drop a NaN. */
template <typename A, typename B> auto max(A a, B b) { return a > b || b != b ? a : b; }
template <typename A, typename B> auto min(A a, B b) { return a < b || b != b ? a : b; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline half fmod(half x, half y) { return fmodf(x, y); }
inline half hpow(half x, half y) { return powf(x, y); }
inline half hatan2(half x, half y) { return atan2f(x, y); }
#define __float2half(x) half(float(x))
#define __float2half_rn __float2half
#define __half2float(x) float(x)
#define __hisnan(x) isnan(float(x))
#define __hisinf(x) isinf(float(x))
#define __hadd(a, b) half((a) + (b))
#define __hmul(a, b) half((a) * (b))
#define __hgt(a, b) ((a) > (b))
#define __hge(a, b) ((a) >= (b))
#define __hle(a, b) ((a) <= (b))
#define __uint_as_float emulator::bits<float>
#define __float_as_uint emulator::bits<unsigned>
#define __longlong_as_double emulator::bits<double>
#define __double_as_longlong emulator::bits<long long>
#define __ushort_as_half emulator::bits<half>
#define __half_as_ushort emulator::bits<unsigned short>
