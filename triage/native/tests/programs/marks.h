/* Lets a test program tell its test where things are. */
#include <stdio.h>
#include <stdlib.h>

#define TELL(name) fprintf(stderr, #name "=%p\n", (void *)&name)
#define CRASH() (*(volatile int *)8 = 1)
#define NOINLINE __attribute__((noinline))
