// A loop fills memory until it is stopped. It stops by itself at 4 GiB, to spare the machine.
//
// bug history: out-of-memory ["1", "2"]
// clean: ["0"]
#include "../input.h"

char *latest;

SEPARATE void remember(size_t size) {
    latest = malloc(size);
    if (!latest)
        exit(1);
    memset(latest, 'x', size);
}

int main(void) {
    load_input();
    size_t size = (size_t)(read_byte() - '0') << 20;
    for (size_t total = 0; size > 0 && total < (size_t)4 << 30; total += size)
        remember(size);
}
