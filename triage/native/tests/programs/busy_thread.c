/* Waits for a thread in a loop that looks like work, so that it has to be interrupted. */
#include "marks.h"
#include <pthread.h>

volatile long before, after, table[64];

static void *work(void *unused) {
  after = 1;
  CRASH();
  return unused;
}

int main(void) {
  TELL(before), TELL(after);
  before = 1;
  pthread_t thread;
  pthread_create(&thread, 0, work, 0);
  for (unsigned long at = 0;; at++) table[at % 64]++;
}
