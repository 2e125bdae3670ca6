// A null is carried along by struct assignment, `memcpy` and `realloc`, none of which is the cause.
//
// bug anonymous: null-dereference ["a", "as", "am", "ar", "asmrs"]
// clean: ["smr"]
#include "input.h"

struct token {
    long line, column;
    const char *text;
    long length, flags, kind;
};

SEPARATE void make_anonymous(struct token *token) {
    token->text = NULL; // cause: anonymous
}

SEPARATE struct token *move(struct token *token, unsigned how, size_t size) {
    struct token *copy = malloc(size);
    if (how == 's')
        *copy = *token;
    else
        memcpy(copy, token, size);
    free(token);
    return copy;
}

int main(void) {
    struct token *token = malloc(sizeof *token);
    *token = (struct token){1, 1, "word", 4, 0, 0};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'a')
            make_anonymous(token);
        else if (command == 'r')
            token = realloc(token, 1 << 20);
        else
            token = move(token, command, sizeof *token);
    }
    putchar(token->text[0]);
    free(token);
}
