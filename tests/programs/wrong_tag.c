// An operation leaves the wrong tag on a union. The reader does check the tag, and is no bug.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug tag: wild-pointer ["fAtl", "klfzltl"]
// clean: ["fAl", "kl", "ktl", "fAtfBl"]
#include "input.h"

struct entry {
    enum { PLAIN_FILE, LINK } type;
    union {
        uint64_t size;
        const struct entry *target;
    };
};

const struct entry readme = {PLAIN_FILE, {512}};

SEPARATE void make_file(struct entry *entry, unsigned blocks) {
    entry->type = PLAIN_FILE;
    entry->size = (uint64_t)blocks << 20;
}

SEPARATE void make_link(struct entry *entry) {
    entry->type = LINK;
    entry->target = &readme;
}

SEPARATE void halve(struct entry *entry) {
    if (entry->type == LINK)
        return;
    entry->size /= 2;
    entry->type = LINK; // cause: tag
}

SEPARATE void list(const struct entry *entry) {
    uint64_t size = entry->type == LINK ? entry->target->size : entry->size;
    printf("%lu bytes\n", size);
}

int main(void) {
    struct entry entry = readme;
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'f')
            make_file(&entry, read_byte());
        else if (command == 'k')
            make_link(&entry);
        else if (command == 't')
            halve(&entry);
        else
            list(&entry);
    }
}
