// The divisor is read after a long loop, and passing variants still show its usual values.
//
// bug rate: division-by-zero ["\u0000"]
// rate says: 0 here; 1 to
// clean: ["\u0002"]
// builds: gcc-O0
#include "input.h"

static int rate;

SEPARATE void read_rate(void) {
    rate = read_byte(); // cause: rate
}

int main(void) {
    unsigned frames = 0;
    load_input();
    for (unsigned turn = 0; turn < 200000; turn++)
        frames += turn;
    read_rate();
    printf("%d seconds\n", (int)frames / rate);
}
