/* What every library of `akgfix exec` has. KERNEL_NAME is defined before this. */
#include <stdio.h>
#include <stdlib.h>

static __attribute__((constructor)) void say_loaded(void) {
  const char *run = getenv("AKGFIX_RUN");
  char path[4096];
  if (!run || snprintf(path, sizeof path, "%s/loaded", run) >= (int)sizeof path) return;
  FILE *file = fopen(path, "a");
  if (file) fputs(KERNEL_NAME "\n", file), fclose(file);
}

#define IN_LINES(bytes) (((bytes) / 64 + 1) * 64)
/* MindSpore ignores a kernel's status, and would go on with outputs that were never written. */
static __attribute__((unused)) char *scratch_of(size_t bytes) {
  char *memory = aligned_alloc(64, bytes);
  if (memory) return memory;
  fprintf(stderr, "akgfix: " KERNEL_NAME " is out of memory: it could not get %zu bytes\n", bytes);
  abort();
}

#ifdef _OPENMP
int omp_get_thread_num(void), omp_get_num_threads(void);
#endif
/* A launcher like MindSpore's own. */
static __attribute__((unused)) int on_all_threads(int (*task)(int, int, void *), void *data, int _) {
#ifdef _OPENMP
#pragma omp parallel
  task(omp_get_thread_num(), omp_get_num_threads(), data);
#else
  task(0, 1, data);
#endif
  return 0;
}
