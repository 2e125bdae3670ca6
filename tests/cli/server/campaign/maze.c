// A target whose light inputs do little and whose heavy ones allocate and copy. Only heavy ones
// crash. Each of its two bugs is reached by several paths, so a fuzzer saves it several times.
//
// Built with FOLDER, a bug is there only while that folder has a file of its name.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef FOLDER
#define IS_ARMED(bug) (access(FOLDER "/" bug, F_OK) == 0)
#else
#define IS_ARMED(bug) 1
#endif

#define PATH(n) case n: sink += n; break;
#define SIX_PATHS(n) PATH(n) PATH(n + 1) PATH(n + 2) PATH(n + 3) PATH(n + 4) PATH(n + 5)

static volatile int sink;

static void churn(void) {
  static char from[512];
  for (size_t size = 500; size <= sizeof from; size++) {
    char *block = realloc(calloc(1, 8), size);
    memcpy(block, from, size);
    sink += memcmp(block, from, size);
    free(block);
    free(malloc(size));
  }
}

static void shallow(unsigned path) {
  switch (path % 12) { SIX_PATHS(0) SIX_PATHS(6) }
  int *volatile nothing = NULL;
  *nothing = 1;
}

static void deep(unsigned path) {
  switch (path % 6) { SIX_PATHS(0) }
  volatile int zero = 0;
  sink /= zero;
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  unsigned char in[2] = {0};
  memcpy(in, data, size < 2 ? size : 2);
  if (in[0] < 0xf0) {
    switch (in[0] % 24) { SIX_PATHS(0) SIX_PATHS(6) SIX_PATHS(12) SIX_PATHS(18) }
    return 0;
  }
  churn();
  if (in[0] == 0xff && IS_ARMED("shallow")) shallow(in[1]);
  if (in[0] == 0xfe && IS_ARMED("deep")) deep(in[1]);
  return 0;
}

#ifdef PLAIN
int main(void) {
  unsigned char in[2];
  return LLVMFuzzerTestOneInput(in, fread(in, 1, sizeof in, stdin));
}
#endif
