// A function follows a circle of links. The stack ends in it or in a helper, by the input.
//
// bug circle: stack-exhaustion ["0", "10", "120v"]
// clean: ["1-", "12-v"]
#include "input.h"

struct entry {
    struct entry *parent;
};

struct entry entries[3];
int verbose;

SEPARATE int describe(int depth) {
    char text[512];
    return snprintf(text, sizeof text, "%c", 'a' + depth % 26);
}

SEPARATE void print_path(const struct entry *entry, int depth) {
    if (verbose)
        describe(depth);
    if (entry->parent)
        print_path(entry->parent, depth + 1); // cause: circle
    printf("/%d", depth);
}

int main(void) {
    load_input();
    for (int i = 0; i < 3; i++) {
        unsigned parent = read_byte() - '0';
        entries[i].parent = parent < 3 ? &entries[parent] : NULL;
    }
    verbose = read_byte() == 'v';
    print_path(&entries[0], 0);
}
