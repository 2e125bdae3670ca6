// Two counts are sound, and yet each is used one too far: by a terminator, and by a loop's condition.
//
// bug terminator: out-of-bounds|heap-corruption ["t\u0018"]
// bug condition: out-of-bounds|heap-corruption ["l\u0003"]
// clean: ["k"]
#include "input.h"

SEPARATE char *new_text(size_t length) {
    char *text = malloc(length); // cause: terminator
    memset(text, 'a', length);
    return text;
}

SEPARATE void terminate(char *text, size_t length) {
    text[length] = '\0';
}

SEPARATE void number(long *cells, size_t count) {
    for (size_t i = 0; i <= count; i++) // cause: condition
        cells[i] = 2 * i + 1;
}

void *volatile next;

int main(void) {
    load_input();
    unsigned command = read_byte();
    size_t count = read_byte();
    void *block = command == 't' ? (void *)new_text(count) : malloc(count * sizeof(long)); // cause: terminator
    next = malloc(24);
    if (command == 't')
        terminate(block, count);
    else if (command == 'l')
        number(block, count);
    free(next);
    free(block);
}
