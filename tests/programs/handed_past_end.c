// Two callers each hand a decoder a pointer that is already outside the text. The decoder is too
// long to be a helper, and reads it at once.
//
// builds: gcc-asan clang-asan
// bug tail: out-of-bounds ["t", "tab"]
// bug body: out-of-bounds ["b", "bab"]
// clean: ["t0123456789", "b0123456789"]
#include "input.h"

SEPARATE int decode(const unsigned char *at) {
    int first = *at;
    if (first == 'a')
        puts("a");
    else if (first == 'b')
        puts("b");
    else if (first == 'c')
        puts("c");
    else if (first == 'd')
        puts("d");
    else if (first == 'e')
        puts("e");
    else if (first == 'f')
        puts("f");
    else if (first == 'g')
        puts("g");
    else if (first == 'h')
        puts("h");
    else if (first == 'i')
        puts("i");
    else if (first == 'j')
        puts("j");
    else if (first == 'k')
        puts("k");
    else if (first == 'l')
        puts("l");
    else if (first == 'm')
        puts("m");
    return first + 1;
}

int main(void) {
    size_t size;
    load_input();
    unsigned char *text = copy_input(&size);
    if (text[0] == 't')
        printf("tail %d\n", decode(text + 9)); // cause: tail
    else
        fprintf(stderr, "body %d\n", decode(text + 5)); // cause: body
    free(text);
}
