// A shallow bug that a quarter of all inputs hit, and a second that only those inputs come to.

#include <stdlib.h>

static volatile int sink;

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  if (size < 2) return 0;
  char *row = malloc(16);
  int is_narrow = data[0] >= 192;
  int is_rare = data[0] == 201;
  int columns = (255 - data[0]) >> 6;
  sink = 1000 / columns;
  // A first crash that held this bug too would get no guard, so no fuzzer favours these bytes.
  if (is_narrow && data[1] == 0x5b && is_rare)
    abort(); // HIDDEN
  free(row);
  return 0;
}
