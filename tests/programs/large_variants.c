// Variants that need much memory are run only if no others pass.
//
// bug rows: division-by-zero ["r\u0000\u0000\u0000\u0000"]
// rows says: 0 here; 1 to 255 in
// bug window: division-by-zero ["w\u0000"]
// window says: 0 here; 1 to
// clean: ["r\u0000\u0000\u0000\u0002", "w\u0002"]
// builds: gcc-O0
#include "input.h"

static uint32_t rows, windows;

SEPARATE void read_rows(void) {
    rows = read_u32(); // cause: rows
}

SEPARATE void read_windows(void) {
    windows = read_byte(); // cause: window
}

int main(void) {
    load_input();
    if (read_byte() == 'r') {
        read_rows();
        printf("%u a row\n", 1000 / rows);
        free(malloc(rows * sizeof(double)));
    } else {
        read_windows();
        printf("%u a window\n", 1000 / windows);
        free(malloc(64 << 20));
    }
}
