/* Adds each of 3,000 rounds' numbers to one of PAGES pages in turn, and to a vector register.
   The last rounds' numbers pass through memory that was not there before. */
#include "marks.h"
#include <sys/mman.h>
#include <unistd.h>

static long through_new_memory(long number, char *reserved) {
  int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
  volatile long *fresh = number % 3 == 0   ? sbrk(4096)
                         : number % 3 == 1 ? mmap(NULL, 4096, access, flags, -1, 0)
                                           : mmap(reserved + number * 4096, 4096, access, flags | MAP_FIXED, -1, 0);
  return fresh[500] += number;
}

volatile long last, table[1000][512];
volatile double total;

int main(int argc, char **argv) {
  long pages = atol(argv[1]);
  double sum = 0;
  char *reserved = mmap(NULL, 3001 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  TELL(last), TELL(table), TELL(total);
  for (long round = 1; round <= 3000; round++) {
    table[round % pages][0] += round > 2970 ? through_new_memory(round, reserved) : round;
    total = sum += round;
    last = round;
  }
  CRASH();
}
