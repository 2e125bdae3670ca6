// A copy runs from one field of a struct into the next, which no sanitizer sees.
//
// bug length: out-of-bounds ["\u0018AAAAAAAAAAAAAAAAAAAAAAAA", "\u0016BBBBBBBBBBBBBBBBBBBBBB"]
// clean: ["\u0004name"]
#include "input.h"

struct entry {
    size_t length;
    char name[16];
    const char *owner;
};

SEPARATE void read_length(struct entry *entry) {
    entry->length = read_byte(); // cause: length
}

SEPARATE void read_name(struct entry *entry) {
    memcpy(entry->name, input.bytes + input.position, entry->length);
}

SEPARATE void print(const struct entry *entry) {
    putchar(entry->owner[0]);
}

int main(void) {
    struct entry *entry = malloc(sizeof *entry);
    entry->owner = "root";
    load_input();
    read_length(entry);
    read_name(entry);
    print(entry);
    free(entry);
}
