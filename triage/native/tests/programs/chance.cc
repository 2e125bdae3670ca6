// Mixes every source of chance into `mixed`, and lays out its heap by it.
#include "marks.h"
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

volatile unsigned long mixed;

static void mix(unsigned long value) {
  mixed = mixed * 31 + value;
  void *volatile block = malloc(mixed % 300000);
  (void)block;
}

int main() {
  TELL(mixed);
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  mix(now.tv_nsec);
  mix(time(nullptr) + getpid() + __rdtsc());
  mix(*(unsigned long *)getauxval(AT_RANDOM));
  unsigned long word;
  mix(getrandom(&word, 8, 0) == 8 ? word : 0);
  mix(read(open("/dev/urandom", O_RDONLY), &word, 8) == 8 ? word : 0);
  uid_t ids[3] = {7, 7, 7};
  getresuid(ids, ids + 1, ids + 2);
  mix(ids[0] + ids[2]);
  fprintf(stderr, "result=%p\n", (void *)mixed);
  CRASH();
}
