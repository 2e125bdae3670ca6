// The same store runs a million times, and only the last one is wrong.
//
// bug cleared: null-dereference ["x"]
#include "../input.h"

#define TURNS 1000000

const char *current;

int main(void) {
    const char *copy = "text";
    for (int turn = 1; turn <= TURNS; turn++) {
        current = copy;
        if (turn == TURNS - 1)
            copy = NULL; // cause: cleared
        // Makes the loop's branch a long one, which is the only kind that software counters see.
        __asm__(".skip 128, 0x90");
    }
    putchar(current[0]);
}
