// One missing check leaves three lines in a row to fail, in each of two functions that one text is
// compiled into.
//
// builds: gcc-asan clang-asan
// bug header: out-of-bounds ["n", "na", "nab", "w", "wab", "wabcd"]
// clean: ["nabc", "wabcdef"]
#ifdef STEP
SEPARATE unsigned NAME(const volatile unsigned char *header) {
    unsigned sum = 0;
    for (int turn = 0; turn < 1; turn++)
        putchar('.');
    sum += header[0 * STEP]; // cause: header
    sum += header[1 * STEP]; // cause: header
    sum += header[2 * STEP]; // cause: header
    return sum;
}
#undef NAME
#undef STEP
#else
#include "input.h"

#define NAME sum_narrow
#define STEP 1
#include __FILE__
#define NAME sum_wide
#define STEP 2
#include __FILE__

int main(void) {
    size_t size;
    load_input();
    unsigned char *text = copy_input(&size);
    unsigned (*volatile sum)(const volatile unsigned char *) = text[0] == 'w' ? sum_wide : sum_narrow;
    printf("%u\n", sum(text + 1)); // cause: header
    free(text);
}
#endif
