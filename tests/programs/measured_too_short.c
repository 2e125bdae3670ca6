// One pass measures a list and another writes it. The first forgets the sign of a negative number.
//
// builds: gcc-asan clang-asan clang-lines-asan
// bug sign: out-of-bounds ["\u00ff", "\u0005\u00f0\u0021", "\u00fe\u00fd\u00e0\u0001\u0002"]
// clean: ["\u0001", "\u0005\u0010\u0021", "\u0000\u0063"]
#include "input.h"

SEPARATE size_t measure(const int *numbers, size_t count) {
    size_t room = 0;
    for (size_t i = 0; i < count; i++) {
        size_t digits = abs(numbers[i]) < 10 ? 1 : 2; // cause: sign
        room += digits + 1; // cause: sign
    }
    return room; // cause: sign
}

SEPARATE void write_list(char *text, const int *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int size = abs(numbers[i]);
        if (numbers[i] < 0)
            *text++ = '-';
        if (size >= 10)
            *text++ = '0' + size / 10;
        *text++ = '0' + size % 10;
        *text++ = i + 1 < count ? ',' : '\0';
    }
}

int main(void) {
    int numbers[32];
    size_t count = 0;
    load_input();
    do
        numbers[count++] = (signed char)read_byte() % 100;
    while (more_input() && count < 32);
    char *text = malloc(measure(numbers, count)); // cause: sign
    write_list(text, numbers, count);
    puts(text);
    free(text);
}
