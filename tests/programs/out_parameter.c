// A reader hands its result back through a pointer. Each field that it fills is a bug of its own.
//
// bug row: out-of-bounds ["rABCD"]
// bug column: out-of-bounds ["cABCD"]
// clean: ["r\u0000\u0000\u0000\u0001"]
#include "input.h"

SEPARATE int read_word(uint32_t *word) {
    *word = read_u32();
    return more_input();
}

SEPARATE long cell(const long *cells, uint32_t index) {
    return cells[index];
}

int main(void) {
    long *cells = calloc(8, sizeof(long));
    uint32_t row, column;
    load_input();
    if (read_byte() == 'r') {
        read_word(&row); // cause: row
        printf("row %ld\n", cell(cells, row));
    } else {
        read_word(&column); // cause: column
        putchar('0' + cell(cells, column));
    }
    free(cells);
}
