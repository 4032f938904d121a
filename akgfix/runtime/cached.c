/* cached FILE SYMBOL THREADS ROUNDS LIBRARY... -- OFFSET...: call CPU kernels as MindSpore does, on
   buffers that lie in FILE. With no rounds, each is called once. Otherwise they take turns, and a
   line for each round gives the best time of each, in seconds. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { FAULT = 70, CANNOT_RUN = 71, GUARD = 4096, UNWRITTEN = 0xFF };
static const double TURN = 2e-3; /* seconds of calls to one kernel */
typedef int Task(int id, int count, void *data);
typedef int Kernel(void **arguments);

static int threads;
static Task *task;
static void *data;
static int tasks;
static atomic_int generation, unfinished;
static _Thread_local int is_in_task;

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  _exit(FAULT);
}

static void work(int id) {
  is_in_task = 1;
  if (id < tasks) task(id, tasks, data);
  is_in_task = 0;
  --unfinished;
}

static void *worker(void *id) {
  for (int seen = 0;; ++seen) {
    while (generation == seen) sched_yield();
    work((int)(size_t)id);
  }
}

static int launch(Task *next, void *its_data, int wanted) {
  if (is_in_task) return next(0, 1, its_data), 0;
  task = next, data = its_data, tasks = 0 < wanted && wanted < threads ? wanted : threads;
  unfinished = threads;
  ++generation;
  work(0);
  while (unfinished) sched_yield();
  return 0;
}

/* Scratch memory starts as NaN, between guard zones. Its size lies before the first of them. */
static void *guarded_malloc(size_t size) {
  unsigned char *block = malloc(size + 2 * GUARD + 64);
  if (!block) return 0;
  memset(block, UNWRITTEN, size + 2 * GUARD + 64);
  memcpy(block, &size, sizeof size);
  return block + 64 + GUARD;
}

static void guarded_free(void *pointer) {
  if (!pointer) return;
  unsigned char *start = pointer, *block = start - GUARD - 64;
  size_t size;
  memcpy(&size, block, sizeof size);
  for (int n = 0; n < GUARD; ++n)
    if (start[-1 - n] != UNWRITTEN || start[size + n] != UNWRITTEN)
      fail("it overruns its scratch memory");
  free(block);
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static double best_time(Kernel *kernel, void **arguments) {
  double best = 1e30;
  for (double first = now(), start = first; start - first < TURN;) {
    kernel(arguments);
    const double end = now();
    if (end - start < best) best = end - start;
    start = end;
  }
  return best;
}

int main(int argc, char **argv) {
  const int file = open(argv[1], O_RDWR), rounds = atoi(argv[4]);
  char *memory = mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return perror(argv[1]), CANNOT_RUN;

  /* AKG's libraries call the math functions of the process that loads them. */
  dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
  Kernel **kernels = malloc(argc * sizeof *kernels);
  int count = 0, next = 5;
  for (; strcmp(argv[next], "--"); ++next) {
    void *library = dlopen(argv[next], RTLD_NOW);
    kernels[count] = library ? (Kernel *)dlsym(library, argv[2]) : 0;
    if (!kernels[count++]) return fprintf(stderr, "%s\n", dlerror()), CANNOT_RUN;
  }

  void *checking[] = {launch, guarded_malloc, guarded_free, 0}, *plain[] = {launch, malloc, free, 0};
  void **arguments = calloc(argc, sizeof *arguments);
  arguments[0] = rounds ? plain : checking;
  for (int n = 1; next + n < argc; ++n) arguments[n] = memory + atoll(argv[next + n]);

  threads = atoi(argv[3]);
  pthread_t thread;
  for (size_t id = 1; id < (size_t)threads; ++id)
    if (pthread_create(&thread, 0, worker, (void *)id))
      return fprintf(stderr, "no thread can be started\n"), CANNOT_RUN;

  for (int n = 0; n < count; ++n) kernels[n](arguments);
  for (int round = 0; round < rounds; ++round)
    for (int n = 0; n < count; ++n)
      printf("%.9f%c", best_time(kernels[n], arguments), n + 1 < count ? ' ' : '\n');
  return 0;
}
