/* cached FILE SYMBOL THREADS ROUNDS READ WRITTEN LIBRARY... -- OFFSET...: call CPU kernels as
   MindSpore does, on buffers that lie in FILE. With no rounds, the first is called on request, as
   serve.h says. Otherwise they take turns, and a line for each round gives the best time of each, in
   seconds. If any bytes are to be READ or WRITTEN, streaming them takes two more turns. */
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

static int threads, is_checking, is_flushed;
static Task *task;
static void *data, **arguments;
static Kernel *versions[2];
static atomic_int generation, unfinished;
static pthread_barrier_t all_threads;
static _Thread_local int is_in_task;

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  _exit(FAULT);
}

static void work(int id) {
  is_in_task = 1;
  task(id, threads, data);
  is_in_task = 0;
  --unfinished;
}

/* In a check a thread sleeps while it waits, so that only work counts toward a hang. */
static void checked_work(int id) {
  pthread_barrier_wait(&all_threads);
  flush_subnormals(is_flushed);
  work(id);
  pthread_barrier_wait(&all_threads);
}

static void *worker(void *id) {
  while (is_checking) checked_work((int)(size_t)id);
  for (int seen = 0;; ++seen) {
    while (generation == seen) sched_yield();
    work((int)(size_t)id);
  }
}

/* MindSpore gives a task to each of its threads, however many are wanted. */
static int launch(Task *next, void *its_data, int wanted) {
  if (is_in_task) return next(0, 1, its_data), 0;
  task = next, data = its_data, unfinished = threads;
  if (is_checking) return checked_work(0), 0;
  ++generation;
  work(0);
  while (unfinished) sched_yield();
  return 0;
}

static void call(int flags) {
  is_flushed = flags & FLUSHED;
  versions[(flags & BASELINE) != 0](arguments);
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

static size_t read_bytes, written_bytes;
static char *source, *destination;
static void *volatile found;

static int stream(int id, int count, void *unused) {
  const size_t read = read_bytes / count, written = written_bytes / count;
  const size_t both = read < written ? read : written;
  char *from = source + id * read, *to = destination + id * written;
  memcpy(to, from, both);
  memset(to + both, 0, written - both);
  found = memchr(from + both, 0, read - both); /* there is no 0 */
  return 0;
}
static int stream_alone(void **unused) { return stream(0, 1, 0); }
static int stream_shared(void **unused) { return launch(stream, 0, 0); }

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static double best_time(Kernel *kernel) {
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
  keep_output_apart();
  const int file = open(argv[1], O_RDWR), rounds = atoi(argv[4]);
  char *memory = mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return perror(argv[1]), CANNOT_RUN;

  /* AKG's libraries call the math functions of the process that loads them. */
  dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
  Kernel **kernels = malloc(argc * sizeof *kernels);
  int count = 0, next = 7;
  for (; strcmp(argv[next], "--"); ++next) {
    void *library = dlopen(argv[next], RTLD_NOW);
    kernels[count] = library ? (Kernel *)dlsym(library, argv[2]) : 0;
    if (!kernels[count]) return fprintf(stderr, "%s\n", dlerror()), CANNOT_RUN;
    if (count++) continue;
    char *baseline = strcat(strcpy(malloc(strlen(argv[2]) + 16), argv[2]), "_baseline");
    versions[0] = kernels[0], versions[1] = (Kernel *)dlsym(library, baseline) ?: kernels[0];
  }

  read_bytes = atoll(argv[5]), written_bytes = atoll(argv[6]);
  if (read_bytes || written_bytes) {
    source = malloc(read_bytes + 1), destination = malloc(written_bytes + 1);
    if (!source || !destination) return perror("the streamed bytes"), CANNOT_RUN;
    memset(source, 1, read_bytes);
    kernels[count++] = stream_alone, kernels[count++] = stream_shared;
  }

  void *checking[] = {launch, guarded_malloc, guarded_free, 0}, *plain[] = {launch, malloc, free, 0};
  arguments = calloc(argc, sizeof *arguments);
  arguments[0] = rounds ? plain : checking;
  for (int n = 1; next + n < argc; ++n) arguments[n] = memory + atoll(argv[next + n]);

  threads = atoi(argv[3]), is_checking = !rounds;
  pthread_barrier_init(&all_threads, 0, threads);
  pthread_t thread;
  for (size_t id = 1; id < (size_t)threads; ++id)
    if (pthread_create(&thread, 0, worker, (void *)id))
      return fprintf(stderr, "no thread can be started\n"), CANNOT_RUN;

  if (is_checking) return serve(call);
  for (int n = 0; n < count; ++n) kernels[n](arguments);
  for (int round = 0; round < rounds; ++round)
    for (int n = 0; n < count; ++n)
      dprintf(answers, "%.9f%c", best_time(kernels[n]), n + 1 < count ? ' ' : '\n');
  return 0;
}
