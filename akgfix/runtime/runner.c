/* runner LIBRARY FILE REPEATS OFFSET...: call a kernel on buffers that lie in FILE, and print
   the best time in seconds. It is a process of its own, so that a crash is a result. */
#include <dlfcn.h>
#include <fcntl.h>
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

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 71;
  void (*kernel)(void *const *) = (void (*)(void *const *))dlsym(library, "akgfix_kernel");
  int file = open(argv[2], O_RDWR);
  char *memory = mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (!kernel || memory == MAP_FAILED) return perror(argv[2]), 71;
  void **buffers = malloc(argc * sizeof(void *));
  for (int n = 4; n < argc; ++n) buffers[n - 4] = memory + atoll(argv[n]);
  double best = 1e30;
  for (int n = atoi(argv[3]); n > 0; --n) {
    const double start = now();
    kernel(buffers);
    const double seconds = now() - start;
    if (seconds < best) best = seconds;
  }
  printf("%.9f\n", best);
  return 0;
}
