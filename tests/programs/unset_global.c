// Nothing sets a global's field on one path. Its two readers are one bug.
//
// bug table: null-dereference ["f", "s"]
// clean: ["tfs"]
#include "input.h"

struct codec {
    int rate;
    const short *table;
};

struct codec codec;

SEPARATE void apply(unsigned command) {
    static const short standard[] = {3, 5};
    if (command == 't')
        codec.table = standard;
    else if (command == 'f')
        printf("%d\n", codec.table[0]); // cause: table
    else
        putchar('0' + codec.table[1]); // cause: table
}

int main(void) {
    load_input();
    while (more_input())
        apply(read_byte());
}
