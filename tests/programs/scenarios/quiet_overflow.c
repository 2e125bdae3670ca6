// Two small overflows that only ASan notices.
//
// bug read: out-of-bounds ["r\u0008", "r\u000c"]
// bug write: out-of-bounds ["w\u0009"]
// clean: ["r\u0007"]
#include "../input.h"

struct access {
    unsigned from, to;
};

SEPARATE void parse(struct access *access) {
    if (read_byte() == 'r')
        access->from = read_byte(); // cause: read
    else
        access->to = read_byte(); // cause: write
}

SEPARATE void copy_cell(char *cells, const struct access *access) {
    cells[access->to] = cells[access->from];
}

int main(void) {
    struct access access = {0, 0};
    char *cells = calloc(8, 1);
    load_input();
    parse(&access);
    copy_cell(cells, &access);
    free(cells);
}
