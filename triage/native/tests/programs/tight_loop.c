/* Counts `left` down to 1 in a loop where no instruction is as long as a jump. */
#include "marks.h"

volatile long left;

int main(void) {
  TELL(left);
  long count = 10000000;
  __asm__ volatile("1: mov %0, (%1); dec %0; mov %%esi, %%esi; and %0, %0; jnz 1b" : "+c"(count) : "d"(&left) : "rsi", "memory");
  CRASH();
}
