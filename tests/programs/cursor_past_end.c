// One cursor walks off the input in two places, each of which lacks its own test against the end.
//
// builds: gcc-asan clang-asan clang-lines-asan
// triage with: --clean
// bug comment: out-of-bounds ["#", "#no newline", "12 'a' #x"]
// bug escape: out-of-bounds ["'\\", "7 'ab\\", "#c\n'\\n\\"]
// clean: ["12", "#c\n", "'a'", "'open", "'a\\'b' 3 #d\n4", "'\\n"]
#include "input.h"

typedef const unsigned char *cursor;

SEPARATE cursor skip_number(cursor p, cursor end) {
    while (p < end && *p >= '0' && *p <= '9')
        p++;
    return p;
}

SEPARATE cursor skip_comment(cursor p, cursor end) {
    while (*p != '\n') // cause: comment
        p++; // cause: comment
    return p;
}

SEPARATE cursor print_quoted(cursor p, cursor end) {
    for (; p < end; p++) {
        if (*p == '\'')
            return p + 1;
        if (*p == '\\') // cause: escape
            p++; // cause: escape
        putchar(*p); // cause: escape
    }
    return end;
}

int main(void) {
    size_t size;
    load_input();
    unsigned char *text = copy_input(&size);
    for (cursor p = text, end = text + size; p < end;) {
        unsigned first = *p++;
        if (first == '#')
            p = skip_comment(p, end);
        else if (first == '\'')
            p = print_quoted(p, end);
        else
            p = skip_number(p, end);
    }
    free(text);
}
