/* Adds each of 3,000 rounds' numbers to one of PAGES pages in turn, and to a vector register. */
#include "marks.h"

volatile long last, table[1000][512];
volatile double total;

int main(int argc, char **argv) {
  long pages = atol(argv[1]);
  double sum = 0;
  TELL(last), TELL(table), TELL(total);
  for (long round = 1; round <= 3000; round++) {
    table[round % pages][0] += round;
    total = sum += round;
    last = round;
  }
  CRASH();
}
