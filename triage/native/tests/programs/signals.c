/* Meets signals in the way that its argument names. `stage` is 1 before that, and 2 after. */
#include "marks.h"
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

volatile long stage;
static sigjmp_buf escape;
static char *page, alternate[1 << 16];

static void report(int number) {
  stage = 9;
  fputs("handler ran\n", stderr);
  _exit(77);
}
static void retry(int number) { signal(number, SIG_DFL); }
static void jump(int number) { siglongjmp(escape, 1); }
static void repair(int number) { mprotect(page, 4096, PROT_WRITE); }
static void advance(int number) { stage = 2; }
NOINLINE static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + depth; }

static void handle(int number, void (*handler)(int), int flags) {
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
}

static void start_timer(int flags) {
  handle(SIGALRM, advance, flags);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, 0);
}

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
  TELL(stage);
  sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, 0);
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  stage = 1;
  CASE("report") handle(SIGSEGV, report, 0), CRASH();
  CASE("retry") handle(SIGSEGV, retry, SA_ONSTACK), CRASH();
  CASE("overflow") recurse(0);
  CASE("overflow-unhandleable") handle(SIGSEGV, report, 0), recurse(0);
  CASE("overflow-reported") handle(SIGSEGV, report, SA_ONSTACK), recurse(0);
  CASE("trap") __asm__("int3");
  CASE("jump") {
    handle(SIGSEGV, jump, 0);
    if (!sigsetjmp(escape, 1)) CRASH();
    stage = 2;
  }
  CASE("repair") handle(SIGSEGV, repair, 0), *(volatile char *)page = 1, stage = 2;
  CASE("raise") handle(SIGUSR1, advance, 0), raise(SIGUSR1);
  CASE("sleep") start_timer(0), sleep(100);
  CASE("restart") start_timer(SA_RESTART), usleep(100000), signal(SIGALRM, SIG_IGN), ualarm(1000, 0), usleep(20000);
  CASE("spin") for (start_timer(0); stage == 1;) {}
  CASE("poll") for (start_timer(0); stage == 1;) getppid();
  abort();
}
