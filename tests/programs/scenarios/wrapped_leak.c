// Every block comes from one line, through two wrappers.
//
// bug names: leak ["n\u0008", "n "]
// bug rows: leak ["r\u0008", "r@"]
// bug notes: leak ["t\u0008"]
// clean: ["n"]
#include "../input.h"

void *latest;
int count_of_blocks;

static void *must_allocate(size_t size) {
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

SEPARATE char *copy_of(const char *text) {
    char *copy = must_allocate(strlen(text) + 1);
    strcpy(copy, text);
    count_of_blocks++;
    return copy;
}

SEPARATE void add_both(int is_name, size_t size) {
    if (is_name)
        latest = copy_of("name"); // cause: names
    count_of_blocks++;
    if (!is_name)
        latest = copy_of("row" + size % 2); // cause: rows
    count_of_blocks++;
}

SEPARATE void add_note(size_t size) {
    char *volatile note = must_allocate(size); // cause: notes
    note[0] = 1;
}

int main(void) {
    load_input();
    unsigned command = read_byte();
    for (unsigned count = read_byte(); count > 0; count--) {
        if (command == 't')
            add_note(count);
        else
            add_both(command == 'n', count);
    }
}
