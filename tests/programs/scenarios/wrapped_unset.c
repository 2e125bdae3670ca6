// Two constructors each leave a field unset, in blocks from one wrapper.
//
// bug shape: uninitialized-value ["s"]
// bug label: uninitialized-value ["l"]
// clean: ["x"]
#include "../input.h"

struct pair {
    int set, unset;
};

SEPARATE void *must_allocate(size_t size) {
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

SEPARATE struct pair *new_shape(void) {
    struct pair *shape = must_allocate(sizeof *shape); // cause: shape
    shape->set = 1;
    return shape;
}

SEPARATE struct pair *new_label(void) {
    struct pair *label = must_allocate(sizeof *label); // cause: label
    label->set = 2;
    return label;
}

int main(void) {
    load_input();
    unsigned command = read_byte();
    if (command == 'x')
        return 0;
    struct pair *pair = command == 's' ? new_shape() : new_label();
    if (pair->unset)
        puts("set");
    free(pair);
}
