// The optimiser is free here: it inlines every function and keeps the state in registers.
//
// bug stride: out-of-bounds ["sABCDr", "rsPQRSrr"]
// clean: ["rrr"]
#include "input.h"

struct cursor {
    const long *cells;
    size_t row;
    long total;
};

static void seek(struct cursor *cursor) {
    cursor->row = read_u32(); // cause: stride
}

static long cell(const struct cursor *cursor) {
    return cursor->cells[cursor->row];
}

static void add(struct cursor *cursor) {
    cursor->total += cell(cursor);
}

long *cells;

int main(void) {
    cells = calloc(8, sizeof(long));
    struct cursor cursor = {cells, 0, 0};
    load_input();
    while (more_input()) {
        if (read_byte() == 's')
            seek(&cursor);
        else
            add(&cursor);
    }
    printf("%ld\n", cursor.total);
}
