// UBSan stops a read through a null pointer before it faults. Each caller that passes one on is a bug.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// flags: -fsanitize=undefined -fno-sanitize-recover=all
// bug buy: null-dereference|undefined-behavior ["b7", "s1b0b9"]
// bug sell: null-dereference|undefined-behavior ["s3", "b2s8"]
// clean: ["b0s1", "s2b2"]
#include "input.h"

struct Currency {
    long units, cents;
};

Currency currencies[] = {{1, 0}, {0, 92}, {7, 15}};

SEPARATE const Currency *currency_of(unsigned digit) {
    unsigned index = digit - '0';
    return index < 3 ? &currencies[index] : nullptr;
}

SEPARATE long in_cents(const Currency *currency) {
    return currency->units * 100 + currency->cents;
}

SEPARATE void buy(unsigned digit) {
    const Currency *wanted = currency_of(digit); // cause: buy
    printf("pay %ld\n", in_cents(wanted) + 2); // cause: buy
}

SEPARATE void sell(unsigned digit) {
    const Currency *offered = currency_of(digit); // cause: sell
    printf("get %ld\n", in_cents(offered) - 2); // cause: sell
}

int main() {
    load_input();
    while (more_input()) {
        if (read_byte() == 'b')
            buy(read_byte());
        else
            sell(read_byte());
    }
}
