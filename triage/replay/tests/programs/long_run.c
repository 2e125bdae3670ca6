/* Computes for ROUNDS rounds with no system call, and calls `mark` after each twelfth of them. */
#include "marks.h"

volatile long first, last, marked;

NOINLINE void mark(long twelfth) { marked = twelfth; }

int main(int argc, char **argv) {
  long rounds = atol(argv[1]);
  TELL(first), TELL(last), TELL(marked), TELL(mark);
  first = 1;
  for (long twelfth = 1; twelfth <= 12; twelfth++) {
    for (long round = 1; round <= rounds / 12; round++) last = round;
    mark(twelfth);
  }
  CRASH();
}
