// A macro gives null when the next token cannot be had. Its user goes on, and fails further down.
//
// builds: gcc-O0 clang-O0
// bug peek: null-dereference ["!", "a!"]
// clean: ["a", "ab"]
#include "input.h"

struct token { int kind; };
static struct token ahead;

SEPARATE int fetch(void) {
    ahead.kind = read_byte();
    return ahead.kind != '!';
}

#define PEEK() (fetch() ? &ahead : NULL)

int main(void) {
    load_input();
    while (more_input()) {
        struct token *token = PEEK(); // cause: peek
        printf("token:");
        printf(" %d\n", token->kind);
    }
}
