/* Placed before CUDA source, this makes it C that runs one thread at a time, in a shuffled order.
   Nothing is concurrent, so races are looked for: no two threads of a launch may touch one element,
   unless both only read it or both update it atomically. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define INLINE static inline __attribute__((unused))
#define EXPORT
#define KERNEL static void
#define EACH(i, n) for (int i = 0; i < (n); ++i)

typedef struct { uint32_t x, y; } uint2;
typedef struct { uint32_t x, y, z, w; } uint4;
static struct { unsigned x; } blockIdx, threadIdx;

#define atomicAdd(cell, value) (*(cell) += (value))
#define atomicMax(cell, value) ({ __auto_type p_ = (cell); if ((value) > *p_) *p_ = (value); })
#define atomicMin(cell, value) ({ __auto_type p_ = (cell); if ((value) < *p_) *p_ = (value); })
#define atomicCAS __sync_val_compare_and_swap

/* Threads are numbered as they run, across launches. */
static uint64_t this_thread, first_thread;

/* A permutation of [0, count): each step is one of the next power of two. */
static uint64_t shuffled(uint64_t n, uint64_t count) {
  const int bits = 64 - __builtin_clzll(count);
  const uint64_t mask = (1ull << bits) - 1;
  do {
    EACH(round, 3) n = (n * 0x9e3779b97f4a7c15 + first_thread) & mask, n ^= n >> (bits + 1) / 2;
  } while (n >= count);
  return n;
}

#define LAUNCH(kernel, blocks, ...) do { \
  const uint64_t count = (uint64_t)(blocks) * THREADS; \
  first_thread = this_thread + 1; \
  for (uint64_t n = 0; n < count; ++n, ++this_thread) { \
    const uint64_t id = shuffled(n, count); \
    blockIdx.x = id / THREADS, threadIdx.x = id % THREADS; \
    kernel(__VA_ARGS__); \
  } \
} while (0)

/* For each element of a buffer, the first thread of the launch that touched it in each way. */
typedef uint32_t touches[3];
enum { READS, WRITES, UPDATES };

static void watch(touches **all, const char *buffer, int64_t size, int64_t at, int width, int way) {
  const uint32_t self = this_thread + 1;
  if (!*all && !(*all = calloc(size, sizeof(touches)))) perror("emulator"), _exit(71);
  EACH(n, width) {
    uint32_t *const first = (*all)[at + n];
    EACH(other, 3) {
      if (first[other] >= first_thread && first[other] != self && (other != way || way == WRITES)) {
        fprintf(stderr, "race %s %lld 1\n", buffer, (long long)at + n);
        _exit(70);
      }
    }
    if (first[way] < first_thread) first[way] = self;
  }
}

/* buffer_touches is null for what cannot race: inputs that stay as they are, and private arrays. */
#define WATCH(buffer, at, width, way) \
  if (buffer##_touches) watch(buffer##_touches, #buffer, buffer##_size, at, width, way)
