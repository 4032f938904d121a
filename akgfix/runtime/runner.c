/* runner LIBRARY FILE REPEATS OFFSET... =SIZE...: call a kernel on buffers in FILE, and print
   the best time in seconds. With no repeats, call it on request, as serve.h says. It is a process
   of its own, so that a crash is a result. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static void *kernel, **buffers;
static int64_t *sizes, symbols;

static void call(int flags) {
  if (symbols) ((void (*)(void *const *, const int64_t *))kernel)(buffers, sizes);
  else ((void (*)(void *const *))kernel)(buffers);
}

int main(int argc, char **argv) {
  keep_output_apart();
  void *library = dlopen(argv[1], RTLD_NOW);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 71;
  kernel = dlsym(library, "akgfix_kernel");
  int file = open(argv[2], O_RDWR);
  char *memory = mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (!kernel || memory == MAP_FAILED) return perror(argv[2]), 71;
  buffers = malloc(argc * sizeof(void *));
  sizes = malloc(argc * sizeof(int64_t));
  for (int n = 4; n < argc; ++n)
    if (argv[n][0] == '=') sizes[symbols++] = atoll(argv[n] + 1);
    else buffers[n - 4] = memory + atoll(argv[n]);
  if (!atoi(argv[3])) return serve(call);
  double best = 1e30;
  for (int n = atoi(argv[3]); n > 0; --n) {
    const double start = now();
    call(0);
    const double seconds = now() - start;
    if (seconds < best) best = seconds;
  }
  dprintf(answers, "%.9f\n", best);
  return 0;
}
