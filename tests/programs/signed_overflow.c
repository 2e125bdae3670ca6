// UBSan stops a product that overflows and a shift that is too wide. Each takes an unchecked field.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// flags: -fsanitize=undefined -fno-sanitize-recover=all
// bug seconds: undefined-behavior ["ABCD\u0004", "\u0001\u0000\u0000\u0000\u0001"]
// bug precision: undefined-behavior ["\u0000\u0000\u0000\u0005M", "\u0000\u0000\u0001\u0000\u0020"]
// clean: ["\u0000\u0000\u0000\u0005\u0004", "\u0000\u0000\u0010\u0000\u0010"]
#include "input.h"

struct timer {
    int seconds, precision;
};

SEPARATE void read_timer(struct timer *timer) {
    timer->seconds = read_u32(); // cause: seconds
    timer->precision = read_byte(); // cause: precision
}

SEPARATE int milliseconds(const struct timer *timer) {
    return timer->seconds * 1000; // cause: seconds
}

SEPARATE int ticks_a_second(const struct timer *timer) {
    return 1 << timer->precision; // cause: precision
}

int main(void) {
    struct timer timer;
    load_input();
    read_timer(&timer);
    printf("%d ms\n", milliseconds(&timer));
    printf("%d Hz\n", ticks_a_second(&timer));
}
