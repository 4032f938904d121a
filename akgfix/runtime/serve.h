/* Call a kernel each time that the parent asks, so that one process serves all sets of inputs.
   A request is a letter: 'a' plus some of these flags. The answer is a line. */
#include <stdio.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { FLUSHED = 1, BASELINE = 2 };

/* For this thread. MindSpore's actor threads flush subnormals, and its main thread does not. */
static void flush_subnormals(int is_on) {
#if defined(__x86_64__)
  _mm_setcsr((_mm_getcsr() & ~0x8040u) | (is_on ? 0x8040 : 0));
#elif defined(__aarch64__)
  unsigned long control;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  __asm__ volatile("msr fpcr, %0" : : "r"((control & ~(1ul << 24)) | (is_on ? 1ul << 24 : 0)));
#endif
}

static int answers;

/* Before the kernel is loaded, so that nothing that it prints is taken for an answer. */
static void keep_output_apart(void) { answers = dup(1), dup2(2, 1); }

static int serve(void (*call)(int flags)) {
  for (char request; read(0, &request, 1) == 1;) {
    flush_subnormals((request - 'a') & FLUSHED);
    call(request - 'a');
    if (write(answers, "\n", 1) != 1) break;
  }
  return 0;
}
