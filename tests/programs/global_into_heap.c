// A fill runs off a global array and into the heap behind it. Only an abort in `free` shows it,
// and yet it is a stray write.
//
// builds: gcc-O2 clang-O2 clang-lines-asan
// bug rows: out-of-bounds|heap-corruption ["\u00c0#", "\u00f0."]
// rows never says: severity: low
// clean: ["\u0001#", "\u0008."]
#include "input.h"

enum { COLUMNS = 64 };

char screen[8 * COLUMNS];

SEPARATE void paint(unsigned rows, char ink) {
    for (unsigned cell = 0; cell < rows * COLUMNS; cell++) // cause: rows
        screen[cell] = ink + cell % 2; // cause: rows
}

int main(void) {
    char *volatile title = strdup("untitled");
    load_input();
    unsigned rows = read_byte(); // cause: rows
    paint(rows, read_byte()); // cause: rows
    free(title);
}
