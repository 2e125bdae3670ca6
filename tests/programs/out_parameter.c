// A reader hands its result back through a pointer. Each field that it fills is a bug of its own.
//
// bug row: out-of-bounds ["rABCD"]
// bug column: out-of-bounds ["cABCD"]
// bug layer: out-of-bounds ["lA"]
// row never says: `*word`
// clean: ["r\u0000\u0000\u0000\u0001"]
#include "input.h"

SEPARATE int read_word(uint32_t *word) {
    *word = read_u32();
    return more_input();
}

SEPARATE void read_short_word(uint32_t *word) {
    *word = 0;
    *(volatile unsigned char *)word = read_byte(); // cause: layer
}

SEPARATE long cell(const long *cells, uint32_t index) {
    return cells[index];
}

int main(void) {
    long *cells = calloc(8, sizeof(long));
    uint32_t row, column, layer;
    load_input();
    int command = read_byte();
    if (command == 'l') {
        read_short_word(&layer); // cause: layer
        printf("layer %ld\n", cell(cells, layer << 24));
    } else if (command == 'r') {
        read_word(&row); // cause: row
        printf("row %ld\n", cell(cells, row));
    } else {
        read_word(&column); // cause: column
        putchar('0' + cell(cells, column));
    }
    free(cells);
}
