// What the test programs share: helpers that only read input bytes, and so are never a cause.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Stands for a function in another file, about which the optimiser knows nothing.
#ifdef __clang__
#define SEPARATE __attribute__((noinline, weak))
#else
#define SEPARATE __attribute__((noipa))
#endif

static struct {
    unsigned char bytes[4096];
    size_t size, position;
} input;

static inline void load_input(void) {
    ssize_t size = read(STDIN_FILENO, input.bytes, sizeof input.bytes);
    input.size = size > 0 ? (size_t)size : 0;
}

static inline int more_input(void) {
    return input.position < input.size;
}

// Gives zero past the end.
static inline unsigned read_byte(void) {
    return more_input() ? input.bytes[input.position++] : 0;
}

// Big-endian.
static inline uint32_t read_u32(void) {
    uint32_t value = 0;
    for (int i = 0; i < 4; i++)
        value = value << 8 | read_byte();
    return value;
}

// The unread input in a block of exactly its size, as a fuzzer passes it, so that ASan sees its end.
static inline unsigned char *copy_input(size_t *size) {
    *size = input.size - input.position;
    return (unsigned char *)memcpy(malloc(*size), input.bytes + input.position, *size);
}
