// Each first byte of the input runs into a limit in its own way.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, weak))

volatile long sink, forever = 1;
char *volatile kept;

// Nearly all the time goes here, but it always returns.
SEPARATE void work(long turns) {
    for (long i = 0; i < turns; i++)
        sink += i;
}

SEPARATE void *call_worker(void *turns) {
    sink = 0;
    while (forever) // @outer
        work((long)turns);
    return turns;
}

static inline __attribute__((always_inline)) void spin(void) {
    while (forever) // @inlined
        sink++;
}

SEPARATE void two_loops(int first) {
    if (first)
        spin();
    while (forever) // @second
        sink--;
}

SEPARATE long branch(int depth) { // @branch
    return depth ? branch(depth - 1) ^ branch(depth - 1) : sink;
}

SEPARATE void deadlock(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock); // @lock
    sink++;
}

SEPARATE void remember(size_t size) {
    if (!(kept = malloc(size)))
        exit(1);
    memset(kept, 1, size);
}

SEPARATE void hoard(size_t size) {
    for (size_t total = 0; total < 1 << 30; total += size) // @hoard
        remember(size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pthread_t thread;
    long amount = size > 1 ? data[1] : 0;
    switch (size ? data[0] : 0) {
    case 'c': call_worker((void *)(1L << amount)); break;
    case 't': pthread_create(&thread, 0, call_worker, (void *)100), pthread_join(thread, 0); break;
    case '2': two_loops(amount); break;
    case 'r': branch(50 + amount); break;
    case 'd': deadlock(); break;
    case 'm': hoard(amount << 14); break;
    }
    return 0;
}

#ifndef FUZZER
int main(void) {
    uint8_t data[2];
    LLVMFuzzerTestOneInput(data, read(0, data, sizeof data));
}
#endif
