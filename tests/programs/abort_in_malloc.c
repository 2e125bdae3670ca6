// An overflow damages the heap's top, and a later `malloc` aborts.
//
// bug length: out-of-bounds|heap-corruption ["(", "0"]
// clean: ["\u0010"]
#include "input.h"

struct record {
    size_t length;
    char *name;
    char *body;
};

SEPARATE void read_header(struct record *record) {
    record->length = read_byte(); // cause: length
    record->name = malloc(24);
}

SEPARATE void pad_name(struct record *record) {
    memset(record->name, '~', record->length);
}

SEPARATE void add_body(struct record *record) {
    record->body = malloc(512);
}

int main(void) {
    struct record record;
    load_input();
    read_header(&record);
    pad_name(&record);
    add_body(&record);
    free(record.body);
    free(record.name);
}
