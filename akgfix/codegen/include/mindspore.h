/* MindSpore's side of a call. It keeps this in front of the buffers. */
#include <stddef.h>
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
#define IN_PARALLEL(work) ((const Host *)buffers[-1])->launch(task, &(Job){work, buffers}, 0)
#define EXPORTED __attribute__((visibility("default")))
