// The clock, `getrandom`, the time-stamp counter and the pid decide where the object lies and how
// often it is written, so no two plain runs agree on an address or a count.
//
// bug evicted: null-dereference ["e"]
// clean: ["k"]
#include "input.h"
#include <sys/random.h>
#include <time.h>
#include <x86intrin.h>

struct entry {
    const char *value;
};

void *padding[256];

SEPARATE unsigned noise(void) {
    struct timespec now;
    unsigned random = 0;
    clock_gettime(CLOCK_REALTIME, &now);
    if (getrandom(&random, sizeof random, 0) < 0)
        exit(1);
    return random ^ (unsigned)now.tv_nsec ^ (unsigned)__rdtsc() ^ (unsigned)getpid();
}

SEPARATE void refresh(struct entry *entry) {
    entry->value = "fresh";
}

SEPARATE void evict(struct entry *entry) {
    entry->value = NULL; // cause: evicted
}

int main(void) {
    load_input();
    for (unsigned i = noise() % 256; i > 0; i--)
        padding[i] = malloc(noise() % 512 + 1);
    struct entry *entry = malloc(sizeof *entry);
    for (unsigned i = noise() % 64 + 1; i > 0; i--)
        refresh(entry);
    if (read_byte() == 'e')
        evict(entry);
    padding[0] = malloc(noise() % 512 + 1);
    putchar(entry->value[noise() % 5]);
    free(entry);
}
