// A length from the input goes to `memset` unchecked.
//
// bug run: out-of-bounds ["\u0001BCD", "\u0002\u0000\u0000\u0000"]
// clean: ["\u0000\u0000\u0000\u0010"]
#include "input.h"

struct run {
    uint32_t length;
    int value;
};

SEPARATE void read_run(struct run *run) {
    run->length = read_u32(); // cause: run
    run->value = read_byte();
}

SEPARATE void expand(char *row, const struct run *run) {
    memset(row, run->value, run->length);
}

int main(void) {
    struct run run;
    char *row = malloc(64);
    load_input();
    read_run(&run);
    expand(row, &run);
    free(row);
}
