/* A fuzzing harness that stores each input byte in `seen`, then reads past a heap block or faults. */
#include "marks.h"
#include <unistd.h>

volatile long seen;

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  if (size == 0) return 0;
  TELL(seen);
  for (size_t at = 0; at < size; at++) seen = data[at];
  volatile char *block = malloc(size);
  if (block[size] == 'x') puts("x");
  return CRASH();
}

#ifndef LIBFUZZER
int main(void) {
  unsigned char data[64];
#ifdef __AFL_LOOP
  while (__AFL_LOOP(100))
#endif
    LLVMFuzzerTestOneInput(data, read(0, data, sizeof data));
}
#endif
