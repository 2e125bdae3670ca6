// One fault for each first byte of the input. The second byte varies it.
#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, weak))

volatile long sink;
char *volatile nothing;
char *volatile kept;
void (*volatile callback)(void);

SEPARATE void store(char *to) {
    *to = 1; // @store
}

SEPARATE void copy(char *to, size_t size) {
    static char zeros[256];
    memcpy(to, zeros, size); // @copy
    sink++;
}

SEPARATE void check(int value) {
    assert(value < 0); // @assert
}

SEPARATE void die(void) {
    abort(); // @abort
}

SEPARATE void refuse_header(void) {
    if (!sink)
        die(); // @refuse
    sink++;
}

SEPARATE void refuse_body(void) {
    if (!sink)
        die();
    sink--;
}

SEPARATE void pong(void);

SEPARATE void ping(void) {
    pong(); // @ping
    sink++;
}

SEPARATE void pong(void) {
    ping();
    sink--;
}

// Shifts the stack, so that it runs out in one function or the other.
SEPARATE void recur_below(size_t padding) {
    char shift[padding * 16 + 1];
    kept = shift;
    ping();
}

SEPARATE void release(char *block) {
    free(block); // @free
    sink++;
}

SEPARATE char *allocate(void) {
    char *block = malloc(8); // @malloc
    sink++;
    return block;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    int amount = data[1];
    switch (data[0]) {
    case 'n': store(nothing + amount); break;
    case 'w': store((char *)0x123400000000 + amount); break;
    case 'r': sink = *(volatile char *)(0x4141414141414100 + amount); break;
    case 'j': callback = (void (*)(void))(0x123400000000 + amount), callback(); break;
    case 'm': copy(nothing, amount); break;
    case '/': sink = amount / sink; break;
    case 'a': check(amount); break;
    case 'h': refuse_header(); break;
    case 'b': refuse_body(); break;
    case 's': recur_below(amount); break;
    case 'o': kept = allocate(), store(kept + 8), free(kept); break; // @overflowed
    case 'u': kept = allocate(), release(kept), amount ? store(kept) : copy(kept, 4); break;
    case 'd': kept = allocate(), release(kept), free(kept); break;
    case 'l': while (amount--) kept = allocate(); break; // @leaked
    case 'i': kept = allocate(); if (kept[amount % 8]) sink++; break; // @unset
    case '+': sink = amount == 1 ? 1 << (amount + 40) : INT_MAX - 1 + amount; break; // @undefined
    case 'x': exit(amount); // @exit
    }
    sink++;
    return 0;
}

#ifndef FUZZER
int main(void) {
    uint8_t data[2];
    LLVMFuzzerTestOneInput(data, read(0, data, sizeof data));
}
#endif
