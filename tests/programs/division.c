// A divisor is read as zero and used in two places; another is computed as zero.
//
// bug rate: division-by-zero ["r\u0000s", "r\u0000m"]
// bug span: division-by-zero ["bAAn", "bzzn"]
// clean: ["r\u0002smbAZn"]
#include "input.h"

struct sound {
    int frames, rate, span;
};

SEPARATE void read_rate(struct sound *sound) {
    sound->rate = read_byte(); // cause: rate
}

SEPARATE void read_bounds(struct sound *sound) {
    int low = read_byte();
    int high = read_byte();
    sound->span = high - low; // cause: span
}

SEPARATE void apply(struct sound *sound, unsigned command) {
    switch (command) {
    case 'r': read_rate(sound); break;
    case 'b': read_bounds(sound); break;
    case 's': printf("%d seconds\n", sound->frames / sound->rate); break;
    case 'm': printf("%d left over\n", sound->frames % sound->rate); break;
    case 'n': printf("gain %d\n", 255 / sound->span); break;
    }
}

int main(void) {
    struct sound sound = {1000, 8, 1};
    load_input();
    while (more_input())
        apply(&sound, read_byte());
}
