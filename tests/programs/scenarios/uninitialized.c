// Two branches on memory that was never written, for MSan.
//
// bug heap: uninitialized-value ["h1", "h2"]
// bug stack: uninitialized-value ["s1", "s3"]
// clean: ["h0", "s0"]
#include "../input.h"

SEPARATE void test_heap(unsigned index) {
    int *flags = malloc(4 * sizeof *flags);
    flags[0] = 1;
    if (flags[index % 4])
        puts("heap");
    free(flags);
}

SEPARATE void test_stack(unsigned index) {
    int flags[4];
    flags[0] = 1;
    if (flags[index % 4])
        puts("stack");
}

int main(void) {
    load_input();
    if (read_byte() == 'h')
        test_heap(read_byte());
    else
        test_stack(read_byte());
}
