// Two kinds of undefined behaviour. UBSan prints each with different numbers, and by default goes on.
//
// bug sum: undefined-behavior ["+A", "+z"]
// bug shift: undefined-behavior ["<A", "<z"]
// clean: ["<\u0001"]
#include "../input.h"

SEPARATE int add(int amount) {
    return INT32_MAX - 1 + amount;
}

SEPARATE int shift(int amount) {
    return 1 << amount;
}

int main(void) {
    load_input();
    unsigned command = read_byte();
    if (command == '+')
        printf("%d\n", add(read_byte()));
    else
        printf("%d\n", shift(read_byte()));
}
