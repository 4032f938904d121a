/* What MindSpore loads in place of AKG's library. It calls that, times it, and sends the tensors of
   some calls to akgfix. Before this come KERNEL_NAME, KERNEL_ENTRY and SLOTS, with a Slot for each
   argument. The files are those of counts.py, and the messages those of checks.py. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

typedef struct {
  size_t bytes;
  int is_input, is_result;
  int width;         /* of a float, or 0 */
  uint64_t exponent; /* its bits, which are all set in an infinity or a NaN */
} Slot;
typedef struct {
  _Atomic int64_t calls, nanoseconds, least, first_at, last_at;
  _Atomic int64_t wanted, checking;
  _Atomic int64_t special_call, special_slot, special_at;
} Counts;

static const Slot slots[] = {SLOTS{0}};
enum { COUNT = sizeof slots / sizeof *slots - 1, INPUTS = 1, RESULTS = 2 };
static int (*kernel)(void **);
static Counts *counts;

static void give_up(const char *why) {
  fprintf(stderr, "akgfix: " KERNEL_NAME " cannot be watched: %s\n", why);
  abort();
}

static __attribute__((constructor)) void start(void) {
  char path[8192];
  const char *run = getenv("AKGFIX_RUN") ?: "";
  snprintf(path, sizeof path, "%s/akg/" KERNEL_NAME ".so", run);
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library || !(kernel = dlsym(library, KERNEL_NAME "_kernel"))) give_up(dlerror());
  snprintf(path, sizeof path, "%s/counts/" KERNEL_NAME, run);
  const int file = open(path, O_RDWR | O_CLOEXEC);
  counts = mmap(0, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (counts == MAP_FAILED) give_up("its counts are gone");
  close(file);
}

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

#define HAS_SPECIAL(type)                                                   \
  for (size_t n = 0; n < slot->bytes / sizeof(type); ++n)                   \
    found |= (((const type *)data)[n] & (type)slot->exponent) == (type)slot->exponent;

static int has_special(const Slot *slot, const void *data) {
  int found = 0;
  if (slot->width == 2) HAS_SPECIAL(uint16_t)
  if (slot->width == 4) HAS_SPECIAL(uint32_t)
  if (slot->width == 8) HAS_SPECIAL(uint64_t)
  return found;
}

static int role_of(int n) { return slots[n].is_input * INPUTS | slots[n].is_result * RESULTS; }

/* The first argument in just this role that holds an infinity or a NaN, from 1; or 0. */
static int first_special(void **data, int role) {
  for (int n = 0; n < COUNT; ++n)
    if (role_of(n) == role && has_special(&slots[n], data[n])) return n + 1;
  return 0;
}

static int still_has_its_inputs(void **data) {
  for (int n = 0; n < COUNT; ++n)
    for (int other = 0; other < COUNT; ++other)
      if (slots[n].is_input && slots[other].is_result && data[n] == data[other]) return 0;
  return 1;
}

/* If akgfix has gone, the network goes on unchecked. */
static void send_all(int line, const void *data, size_t bytes) {
  for (ssize_t sent; bytes; data = (const char *)data + sent, bytes -= sent)
    while ((sent = send(line, data, bytes, MSG_NOSIGNAL)) < 0)
      if (errno != EINTR) return;
}

static void send_slots(int line, void **data, int role) {
  for (int n = 0; n < COUNT; ++n)
    if (role_of(n) & role) send_all(line, data[n], slots[n].bytes);
}

static int begin_check(int64_t call, void **data) {
  /* A socket's own path may be too long for its address. */
  const int folder = open(getenv("AKGFIX_RUN") ?: "", O_RDONLY | O_CLOEXEC);
  const int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  struct sockaddr_un address = {AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
  while (connect(line, (struct sockaddr *)&address, sizeof address) && errno == EINTR) continue;
  close(folder);
  const int64_t head[] = {call, sizeof KERNEL_NAME - 1};
  send_all(line, head, sizeof head);
  send_all(line, KERNEL_NAME, head[1]);
  send_slots(line, data, INPUTS);
  return line;
}

/* The network waits, so that the check takes no core from a kernel that is being timed. */
static void end_check(int line, void **data) {
  char nothing;
  send_slots(line, data, RESULTS);
  while (recv(line, &nothing, 1, 0) < 0 && errno == EINTR) continue;
  close(line);
}

static int is_wanted(void) {
  for (int64_t left = counts->wanted; left > 0;)
    if (atomic_compare_exchange_weak(&counts->wanted, &left, left - 1)) return 1;
  return 0;
}

int KERNEL_ENTRY(void **arguments) {
  void **data = arguments + 1;
  const int64_t call = ++counts->calls, entered = now();
  const int is_checked = is_wanted(), line = is_checked ? begin_check(call, data) : -1;
  const int may_be_first = !counts->special_call && !first_special(data, INPUTS | RESULTS);

  const int64_t started = now();
  const int status = kernel(arguments);
  const int64_t took = now() - started;

  counts->nanoseconds += took;
  if (!counts->least || took < counts->least) counts->least = took;
  if (call == 1) counts->first_at = entered;
  int made = may_be_first ? first_special(data, RESULTS) ?: first_special(data, INPUTS | RESULTS) : 0;
  if (made && first_special(data, INPUTS)) made = 0;
  if (made) counts->special_slot = made - 1, counts->special_at = started, counts->special_call = call;

  const int is_checked_late = made && !is_checked && still_has_its_inputs(data);
  if (is_checked || is_checked_late) {
    end_check(is_checked ? line : begin_check(call, data), data);
    counts->checking += now() - entered - took;
  }
  counts->last_at = now();
  return status;
}
