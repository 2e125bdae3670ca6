// The distance between two pointers is divided by 24, by way of a product that overflows on purpose.
// The count is exact, and the fault is that the last element is left out of it.
//
// builds: gcc-asan clang-asan clang-lines-asan
// bug last: out-of-bounds ["cab", "cabcde", "cabcdefgh"]
// last never says: wraps
// last never says: wrapped
// clean: ["c", "nabc"]
#include "input.h"

struct stop {
    long arrival, departure, platform;
};

SEPARATE void print_waits(const struct stop *origin, const struct stop *terminus) {
    size_t stops = terminus - origin; // cause: last
    short *waits = calloc(stops, sizeof *waits); // cause: last
    short *wait = waits;
    for (const struct stop *stop = origin; stop <= terminus; stop++) // cause: last
        *wait++ = stop->departure - stop->arrival; // cause: last
    fwrite(waits, sizeof *waits, stops, stdout);
    free(waits);
}

int main(void) {
    struct stop route[12];
    size_t count = 0;
    load_input();
    unsigned command = read_byte();
    for (; more_input() && count < 12; count++)
        route[count] = (struct stop){10 * count, 10 * count + read_byte() % 8, 1};
    if (command == 'c' && count > 1)
        print_waits(route, &route[count - 1]);
}
