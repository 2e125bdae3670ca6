/* Ends in the way that its argument names. */
#include "marks.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long value;
char byte;

static pthread_t thread;

static void *hang(void *unused) {
  for (;;) {}
}

static void *crash(void *unused) {
  value = 2, CRASH();
  return unused;
}

static void *exec(void *program) {
  execl(program, program, "system", NULL);
  return program;
}

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
  TELL(value), TELL(byte);
  value = 1;
  CASE("exit") return 3;
  CASE("kill") raise(SIGKILL);
  CASE("hang") for (;;) {}
  CASE("block") pause();
  CASE("thread") pthread_create(&thread, 0, hang, 0), pthread_join(thread, 0);
  CASE("orphan") pthread_create(&thread, 0, crash, 0), pthread_exit(0);
  CASE("thread-kill") pthread_create(&thread, 0, hang, 0), kill(getpid(), SIGKILL);
  CASE("thread-exec") pthread_create(&thread, 0, exec, argv[0]), pthread_join(thread, 0);
  CASE("hog") for (;;) {
    char *volatile block = malloc(1 << 20);
    memset(block, 1, 1 << 20);
  }
  CASE("fork") {
    volatile long *shared = mmap(0, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) value = ++*shared + 1, CRASH();
    while (wait(0) > 0) {}
    return 0;
  }
  CASE("shared") {
    volatile long *shared = mmap(0, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) *shared = 16, _exit(0);
    wait(0);
    *(volatile char *)*shared = 1;
  }
  CASE("system") return system("exit 0"), value = 2, CRASH();
  CASE("read") value = read(0, &byte, 1) == 1 ? byte : 0, CRASH();
}
