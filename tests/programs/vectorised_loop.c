// A vectorised loop overruns a block: in its wide body for some widths, and in its tail for others.
//
// builds: gcc-O3 clang-O2 clang-lines-asan
// bug width: out-of-bounds|heap-corruption ["\u0000\u0065a", "\u0000\u0067b", "\u0000\u0068a", "\u0000\u0080c", "\u0001\u002ca"]
// clean: ["\u0000\u0001a", "\u0000\u0021b", "\u0000\u0064c"]
#include "input.h"

struct stripe {
    unsigned width;
    uint16_t shade;
};

void *volatile next;

SEPARATE void read_stripe(struct stripe *stripe) {
    unsigned high = read_byte(); // cause: width
    stripe->width = high << 8 | read_byte(); // cause: width
    stripe->shade = read_byte() << 8;
}

SEPARATE void draw_gradient(uint16_t *row, unsigned width, uint16_t shade) {
    for (size_t x = 0; x < width; x++) // cause: width
        row[x] = shade + 2 * x; // cause: width
}

int main(void) {
    struct stripe stripe;
    load_input();
    read_stripe(&stripe); // cause: width
    uint16_t *row = malloc(100 * sizeof *row); // cause: width
    next = malloc(1500);
    draw_gradient(row, stripe.width, stripe.shade); // cause: width
    free(next);
    free(row);
}
