/* Placed after fibers.h and before our CUDA source, this makes it C. Blocks run one by one, and
   their threads from barrier to barrier, both in a shuffled order. Nothing is concurrent, so races
   are looked for: no two threads may touch one element with nothing to order them, unless both only
   read it or both update it atomically. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((unused))
#define EXPORT
#define KERNEL static void
#define EACH(i, n) for (int i = 0; i < (n); ++i)
#define UNROLL(n)
#define __device__

typedef struct { uint32_t x, y; } uint2;
typedef struct { uint32_t x, y, z, w; } uint4;
static struct { unsigned x; } blockIdx, threadIdx, gridDim;

#define atomicAdd(cell, value) (*(cell) += (value))
#define atomicMax(cell, value) ({ __auto_type p_ = (cell); if ((value) > *p_) *p_ = (value); })
#define atomicMin(cell, value) ({ __auto_type p_ = (cell); if ((value) < *p_) *p_ = (value); })
#define atomicCAS __sync_val_compare_and_swap

static char shared_pool[48 << 10] __attribute__((aligned(16)));
#define SHARED_MEMORY(bytes) char *const shared = shared_pool

/* A round runs each thread of a block up to its next barrier. Rounds are numbered from 1. */
static uint32_t round_now, block_began, launch_began, *block_of_round;
static int64_t group_first, group_size; /* of the blocks that this one has outlasted */

static void *or_exit(void *memory) {
  if (!memory) perror("emulator"), _exit(71);
  return memory;
}

/* A permutation of [0, count): each step is one of the next power of two. */
static uint64_t shuffled(uint64_t n, uint64_t count, uint64_t seed) {
  const int bits = 64 - __builtin_clzll(count);
  const uint64_t mask = (1ull << bits) - 1;
  do {
    EACH(round, 3) n = (n * 0x9e3779b97f4a7c15 + seed) & mask, n ^= n >> (bits + 1) / 2;
  } while (n >= count);
  return n;
}

static void __syncthreads(void) {
  __asm__ volatile("" ::: "memory");
  wait_fiber(AT_BARRIER);
  __asm__ volatile("" ::: "memory");
}

static int is_last(unsigned *arrivals, int64_t first, unsigned size) {
  __syncthreads();
  if (!threadIdx.x) *arrivals = (*arrivals + 1) % size;
  __syncthreads();
  if (!*arrivals) group_first = first, group_size = size;
  return !*arrivals;
}

static int run_round(int threads, int has_barriers, int is_first) {
  static uint32_t room;
  if (++round_now >= room)
    block_of_round = or_exit(realloc(block_of_round, (room = 2 * round_now) * sizeof room));
  block_of_round[round_now] = blockIdx.x;
  int waiting = 0;
  EACH(n, threads) {
    struct Fiber *const fiber = &fibers[threadIdx.x = shuffled(n, threads, round_now)];
    if (!has_barriers) fiber_work();
    else if (is_first || fiber->state == AT_BARRIER) resume_fiber(fiber), waiting += fiber->state != DONE;
  }
  if (waiting && waiting < threads) fprintf(stderr, "some threads skip a barrier\n"), _exit(70);
  return waiting;
}

static void run_blocks(void (*thread)(void), uint64_t blocks, int threads, int shared_bytes) {
  static int started;
  for (; shared_bytes >= 0 && started < threads; ++started) start_fiber(&fibers[started]);
  gridDim.x = blocks, fiber_work = thread, launch_began = round_now + 1;
  for (uint64_t n = 0; n < blocks; ++n) {
    blockIdx.x = shuffled(n, blocks, launch_began), block_began = round_now + 1, group_size = 0;
    if (shared_bytes > 0) memset(shared_pool, 0xff, shared_bytes);
    for (int is_first = 1; run_round(threads, shared_bytes >= 0, is_first);) is_first = 0;
  }
}

/* emulator.py defines kernel_thread, which calls the kernel on these buffers, and kernel_shared:
   its bytes of shared memory, or -1 if it has no barrier. */
static void *const *all_buffers;
static const int64_t *all_sizes __attribute__((unused));
#define LAUNCH(kernel, blocks, ...) \
  (all_buffers = buffers, KEEP_SIZES, run_blocks(kernel##_thread, blocks, THREADS, kernel##_shared))

/* For each element of a buffer, a thread that has touched it in each way: its round and number. */
typedef uint32_t touches[3];
enum { READS, WRITES, UPDATES, THREAD_BITS = 8 };

static int is_over(uint32_t touch, int is_shared) {
  const uint32_t round = touch >> THREAD_BITS;
  if (round < (is_shared ? block_began : launch_began)) return 1;
  if (round >= block_began) return round < round_now;
  return (uint64_t)(block_of_round[round] - group_first) < (uint64_t)group_size;
}

static void watch(touches **all, const char *buffer, int64_t size, const void *start, int64_t at,
                  int width, int way) {
  const uint32_t self = round_now << THREAD_BITS | threadIdx.x;
  const int is_shared = (uintptr_t)((const char *)start - shared_pool) < sizeof shared_pool;
  if (round_now >> (32 - THREAD_BITS)) fprintf(stderr, "too many blocks to emulate\n"), _exit(71);
  if (!*all) *all = or_exit(calloc(size, sizeof(touches)));
  EACH(n, width) {
    uint32_t *const seen = (*all)[at + n];
    EACH(other, 3) {
      if (seen[other] != self && (other != way || way == WRITES) && !is_over(seen[other], is_shared)) {
        fprintf(stderr, "race %s %lld 1\n", buffer, (long long)at + n);
        _exit(70);
      }
    }
    if (is_over(seen[way], is_shared)) seen[way] = self;
  }
}

/* buffer_touches is null for what cannot race: inputs that stay as they are, and private arrays. */
#define WATCH(buffer, at, width, way) \
  if (buffer##_touches) watch(buffer##_touches, #buffer, buffer##_size, buffer, at, width, way)
