// Clean inputs use little of the table. The suggested check allows all of it, in the source's name.
//
// builds: gcc-asan clang-lines-asan
// bug slot: out-of-bounds ["\u000d", "\u000e", "\u000f"]
// slot says: suggestion: after limit_by_experiment.c:21, refuse the input if `parser->slot > 12`
// slot says: stops all 3 crashes; refuses 0 of 5 clean runs
// clean: ["\u0000", "\u0001", "\u0002", "\u0003", "\u0004"]
// triage with: --clean
#include "input.h"

struct parser {
    unsigned slot;
    int *table;
};

SEPARATE unsigned next_byte(void) {
    return read_byte();
}

SEPARATE void read_header(struct parser *parser) {
    parser->slot = next_byte(); // cause: slot
}

SEPARATE void mark(struct parser *parser) {
    parser->table[parser->slot] = 1;
}

int main(void) {
    struct parser parser = {0, calloc(13, sizeof(int))};
    load_input();
    read_header(&parser);
    mark(&parser);
    free(parser.table);
}
