/* Fills and copies a large block, with string instructions and through libc. */
#include "marks.h"
#include <string.h>

char source[1 << 16], block[1 << 16];
volatile size_t size = sizeof block;

int main(void) {
  TELL(block);
  for (int round = 1; round <= 4; round++) {
    void *to = block, *from = source;
    size_t count = size;
    memset(source, round, size);
    if (round == 1) memset(block, round, size);
    if (round == 2) memcpy(block, source, size);
    if (round == 3) __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    if (round == 4) __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(round) : "memory");
  }
  CRASH();
}
