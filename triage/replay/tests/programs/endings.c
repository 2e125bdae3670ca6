/* Ends in the way that its argument names. */
#include "marks.h"
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long value;
char byte;

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
  TELL(value), TELL(byte);
  value = 1;
  CASE("exit") return 3;
  CASE("kill") raise(SIGKILL);
  CASE("hang") for (;;) {}
  CASE("block") pause();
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
  CASE("system") return system("exit 0"), value = 2, CRASH();
  CASE("read") value = read(0, &byte, 1) == 1 ? byte : 0, CRASH();
}
