// An overflow changes a count in the next block. The index that trusts the count is not the cause.
//
// bug width: out-of-bounds ["$", "&"]
// clean: ["\u0010"]
#include "input.h"

struct list {
    unsigned count;
    const char *items;
};

struct row {
    unsigned width;
    char *cells;
};

SEPARATE void read_row(struct row *row) {
    row->width = read_byte(); // cause: width
    memset(row->cells, 0x7f, row->width);
}

SEPARATE int last(const struct list *list) {
    return list->items[list->count - 1];
}

int main(void) {
    struct row row = {0, malloc(24)};
    struct list *list = malloc(sizeof *list);
    *list = (struct list){3, "abc"};
    load_input();
    read_row(&row);
    putchar(last(list));
    free(list);
    free(row.cells);
}
