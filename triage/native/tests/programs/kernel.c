/* Has the kernel write in every way: reads, fresh, moved and emptied mappings, a loaded library. */
#define _GNU_SOURCE
#include "marks.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

char head[4], left[2], right[3], *mapped, *moved, *emptied;
volatile long first;

static char *map(size_t size) {
  return mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int main(void) {
  TELL(head), TELL(right), TELL(mapped), TELL(moved), TELL(emptied), TELL(first);
  first = 1;
  struct iovec parts[] = {{left, 2}, {right, 3}};
  if (read(0, head, 4) != 4 || readv(0, parts, 2) != 5) return 1;
  head[1] = '!';
  mapped = mmap(0, 4096, PROT_READ, MAP_PRIVATE, 0, 0);
  char *block = map(4096);
  block[0]++;
  moved = mremap(block, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, map(4096));
  emptied = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  emptied[0] = 1;
  madvise(emptied, 4096, MADV_DONTNEED);
  double (*root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "sqrt");
  if (root(49) == 7 && moved[0] == 1) CRASH();
}
