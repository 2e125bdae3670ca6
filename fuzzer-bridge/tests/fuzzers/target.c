/* Fast, with a few paths for each first byte. With CRASH set, mutants of the seed "c..." crash. */
#include <stdint.h>
#include <stdlib.h>

static volatile int sink;
static int can_crash;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    can_crash = getenv("CRASH") != NULL;
    return 0;
}

#define PATHS(letter) \
    case letter: \
        if (data[1] & 1) sink = letter; \
        if (data[2] > 200) sink = -letter; \
        break;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 4) return 0;
    switch (data[0]) { PATHS('a') PATHS('b') PATHS('c') PATHS('d') }
    if (can_crash && data[0] == 'c' && data[3] > 127) abort();
    return 0;
}
