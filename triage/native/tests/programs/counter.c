/* Calls `step(1..=ROUNDS)`, which stores its argument in `last` and in one of eight `cells`. */
#include "marks.h"

volatile long last, once, cells[8];

NOINLINE void step(long round) {
  last = round;
  cells[round % 8] = round;
}

int main(int argc, char **argv) {
  long rounds = atol(argv[1]);
  TELL(last), TELL(once), TELL(cells), TELL(step);
  for (long round = 1; round <= rounds; round++) {
    step(round);
    if (round == rounds / 2) once = round;
  }
  CRASH();
}
