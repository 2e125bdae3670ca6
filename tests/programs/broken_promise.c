// An assertion trusts a width that the header's reader never looked at. Structs on the stack and
// memory from `alloca` lie on the way, and nothing there is out of bounds.
//
// builds: gcc-O0 gcc-O2 clang-O2
// bug width: assertion ["\u0000\u0014", "\u0001\u0040", "\u0003\u0011"]
// width never says: outside
// clean: ["\u0000\u0008", "\u0003\u0010"]
#include "input.h"
#include <alloca.h>
#include <assert.h>

struct decoder {
    int current;
    char tables[4000];
    struct { int id, width, spare[22]; } channels[4];
};

SEPARATE void read_header(struct decoder *decoder) {
    decoder->current = read_byte() % 4;
    for (int channel = 0; channel < 4; channel++)
        decoder->channels[channel].id = channel;
    decoder->channels[decoder->current].width = read_byte(); // cause: width
}

SEPARATE unsigned mask(const int *width) {
    unsigned ones = 0;
    for (int bit = 0; bit < *width % 32; bit++)
        ones = ones << 1 | 1;
    printf("%x\n", ones);
    fflush(stdout);
    assert(*width <= 16);
    return ones;
}

int main(void) {
    struct decoder decoder;
    load_input();
    read_header(&decoder);
    int *widths = alloca(input.size * 16);
    widths[decoder.current] = decoder.channels[decoder.current].width;
    return mask(&widths[decoder.current]) == 0;
}
