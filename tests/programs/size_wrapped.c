// A product wraps, so the block is too small for the loops that fill and sum it.
//
// bug product: out-of-bounds ["@\u0000\u0000\u0001f", "@\u0000\u0000\u0004s"]
// clean: ["\u0000\u0000\u0000\u0008fs"]
#include "input.h"

struct table {
    uint32_t count;
    uint32_t *cells;
};

SEPARATE void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block)
        exit(1);
    return block;
}

SEPARATE void create(struct table *table) {
    table->count = read_u32();
    uint32_t size = table->count * 12; // cause: product
    table->cells = allocate(size);
}

SEPARATE void fill(struct table *table) {
    for (uint32_t i = 0; i < table->count; i++)
        table->cells[i] = i;
}

SEPARATE uint32_t sum(const struct table *table) {
    uint32_t total = 0;
    for (uint32_t i = 0; i < table->count; i++)
        total += table->cells[i];
    return total;
}

int main(void) {
    struct table table;
    load_input();
    create(&table);
    while (more_input()) {
        if (read_byte() == 'f')
            fill(&table);
        else
            printf("%u\n", sum(&table));
    }
    free(table.cells);
}
