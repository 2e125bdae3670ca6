// Two handlers each read past the input. Neither read faults, and both runs end much later in one
// overrun, which no value ties to them.
//
// builds: gcc-O2 clang-O0
// bug escape: out-of-bounds ["\\", "ab\\"]
// bug group: out-of-bounds ["(", "a("]
// clean: ["ab", "\\n(a"]
#include "input.h"

SEPARATE int is_plain_escape(const unsigned char *at) {
    static int seen;
    seen++;
    if (at[1] == 'n') // cause: escape
        return seen > 0;
    return 0;
}

SEPARATE int is_plain_group(const unsigned char *at) {
    static int seen;
    seen += 2;
    if (at[1] == 'a') // cause: group
        return seen > 0;
    return 0;
}

SEPARATE void emit_long_form(char *code) {
    for (volatile char *at = code;; at++)
        *at = 1;
}

SEPARATE int compile(const unsigned char *text, size_t size) {
    for (size_t at = 0; at < size; at++) {
        if (text[at] == '\\' && !is_plain_escape(text + at)) // cause: escape
            return 0;
        if (text[at] == '(' && !is_plain_group(text + at)) // cause: group
            return 0;
    }
    return 1;
}

int main(void) {
    size_t size;
    load_input();
    unsigned char *text = copy_input(&size);
    if (!compile(text, size))
        emit_long_form(malloc(8));
}
