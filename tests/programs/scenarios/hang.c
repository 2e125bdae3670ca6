// Two loops never end. The time limit strikes at any instruction of either.
//
// bug skip: timeout ["s1", "s2"]
// bug search: timeout ["f1", "f3"]
// clean: ["s0"]
#include "../input.h"

SEPARATE void skip_padding(unsigned step) {
    for (unsigned position = step; position != 0; position |= 1)
        position += 2 * step;
}

SEPARATE void find_slot(unsigned slot) {
    while (slot < 8)
        slot = (slot * 5 + 1) % 8;
}

int main(void) {
    load_input();
    if (read_byte() == 's')
        skip_padding(read_byte() - '0');
    else
        find_slot(read_byte() - '0');
}
