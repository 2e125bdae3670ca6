// Asks for 64 MiB, and copes if it gets none. Or it overruns a small block.
#include "../input.h"

int main(void) {
    load_input();
    int is_greedy = read_byte() == 'g';
    char *block = malloc(is_greedy ? 64 << 20 : 8);
    if (block)
        block[8] = 1;
    free(block);
}
