/* Computes for ROUNDS rounds with no system call, and calls `mark` after each twelfth of them. */
#include "marks.h"

volatile long first, last, marked;
/* Each has a page to itself: one is written before the rounds only, and one among them too. */
volatile long before[512] __attribute__((aligned(4096)));
volatile long during[512] __attribute__((aligned(4096)));

NOINLINE void mark(long twelfth) { marked = twelfth; }

int main(int argc, char **argv) {
  long rounds = atol(argv[1]);
  before[0] = during[0] = 7;
  TELL(first), TELL(last), TELL(marked), TELL(before), TELL(during);
  first = 1;
  for (long twelfth = 1; twelfth <= 12; twelfth++) {
    for (long round = 1; round <= rounds / 12; round++) last = round;
    mark(twelfth);
    if (twelfth == 2) during[0] = 7;
  }
  CRASH();
}
