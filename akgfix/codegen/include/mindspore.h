/* MindSpore's side of a call. It keeps this in front of the buffers. */
#include <stdio.h>
#include <stdlib.h>
typedef struct {
  int (*launch)(int (*task)(int id, int count, void *data), void *data, int wanted);
  void *(*allocate)(size_t bytes);
  void (*release)(void *memory);
} Host;
typedef struct { void (*work)(void *const *, int, int); void *const *buffers; } Job;

static __attribute__((unused)) int task(int id, int count, void *data) {
  const Job *job = data;
  job->work(job->buffers, id, count);
  return 0;
}
/* MindSpore ignores a kernel's status, and would go on with outputs that were never written. */
static __attribute__((unused, noreturn)) void out_of_memory(const char *kernel, size_t bytes) {
  fprintf(stderr, "akgfix: %s is out of memory: it could not get %zu bytes\n", kernel, bytes);
  abort();
}
#define IN_PARALLEL(work) ((const Host *)buffers[-1])->launch(task, &(Job){work, buffers}, 0)
#define EXPORTED __attribute__((visibility("default")))
