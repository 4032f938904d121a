/* The threads of a block as fibers, in C or C++. Each runs until it must wait. */
#undef _FORTIFY_SOURCE /* it forbids a jump to another stack */
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum FiberState { AT_BARRIER, AT_SHUFFLE, DONE };
static struct Fiber { jmp_buf place; enum FiberState state; } fibers[1024], *this_fiber;
static jmp_buf scheduler;
static void (*volatile fiber_work)(void);

__attribute__((noinline)) static void wait_fiber(enum FiberState state) {
  this_fiber->state = state;
  if (!_setjmp(this_fiber->place)) _longjmp(scheduler, 1);
}

/* One that is done does its work anew. */
__attribute__((noinline)) static void resume_fiber(struct Fiber *fiber) {
  this_fiber = fiber;
  if (!_setjmp(scheduler)) _longjmp(fiber->place, 1);
}

static void fiber_main(void) {
  for (;;) wait_fiber(DONE), fiber_work();
}

__attribute__((noinline)) static void start_fiber(struct Fiber *fiber) {
  /* The odd size keeps the stacks in different sets of the cache. */
  const size_t size = (1 << 20) + 64 * ((fiber - fibers) % 61);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = mmap(0, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  context.uc_stack.ss_size = size;
  if (context.uc_stack.ss_sp == MAP_FAILED) perror("emulator"), _exit(71);
  makecontext(&context, fiber_main, 0);
  this_fiber = fiber;
  if (!_setjmp(scheduler)) setcontext(&context);
}
