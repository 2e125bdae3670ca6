// Two allocations leak, in amounts that depend on the input.
//
// bug names: leak ["n\u0008", "n "]
// bug rows: leak ["r\u0008", "r@"]
// clean: ["n"]
#include "../input.h"

char *latest;

SEPARATE void add_name(void) {
    latest = strdup("name"); // cause: names
}

SEPARATE void add_row(size_t size) {
    latest = malloc(size); // cause: rows
}

int main(void) {
    load_input();
    unsigned command = read_byte();
    for (unsigned count = read_byte(); count > 0; count--) {
        if (command == 'n')
            add_name();
        else
            add_row(count);
    }
}
