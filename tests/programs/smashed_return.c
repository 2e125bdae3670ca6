// A loop overruns a local array and its function's return address, with no canary between them.
//
// bug count: out-of-bounds|stack-smash ["PA", "Xz"]
// clean: ["\u0008A"]
#include "input.h"

struct repeat {
    unsigned count;
    char letter;
};

struct repeat repeat;

SEPARATE void read_repeat(void) {
    repeat.count = read_byte(); // cause: count
    repeat.letter = read_byte();
}

SEPARATE void expand(char *text) {
    for (unsigned i = 0; i < repeat.count; i++)
        text[i] = repeat.letter;
}

SEPARATE void print_repeat(void) {
    char text[16];
    expand(text);
    printf("%.4s\n", text);
}

int main(void) {
    load_input();
    read_repeat();
    print_repeat();
}
