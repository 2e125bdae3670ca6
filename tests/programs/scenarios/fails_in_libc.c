// Each crash ends inside the C library.
//
// bug wide: assertion ["w"]
// bug deep: abort [".d"]
// bug nameless: null-dereference ["n"]
#include "../input.h"
#include <assert.h>

char *name = "1";

int main(void) {
    load_input();
    int command = read_byte(); // cause: wide
    assert(command != 'w'); // cause: wide
    if (read_byte() == 'd') // cause: deep
        abort(); // cause: deep
    if (command == 'n')
        name = NULL; // cause: nameless
    return strtol(name, NULL, 10);
}
