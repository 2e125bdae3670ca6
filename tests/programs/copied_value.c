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

struct token *blocks[64];
size_t block_count;

SEPARATE struct token *new_token(void) {
    return blocks[block_count++ % 64] = malloc(sizeof(struct token));
}

SEPARATE void make_anonymous(struct token *token) {
    token->text = NULL; // cause: anonymous
}

SEPARATE struct token *apply(struct token *token, unsigned command, size_t size) {
    struct token *copy = new_token();
    if (command == 's')
        *copy = *token;
    else if (command == 'm')
        memcpy(copy, token, size);
    else if (command == 'r')
        return blocks[0] = realloc(token, 100 * size);
    else {
        make_anonymous(token);
        return token;
    }
    return copy;
}

int main(void) {
    struct token *token = new_token();
    *token = (struct token){1, 1, "word", 4, 0, 0};
    load_input();
    while (more_input())
        token = apply(token, read_byte(), sizeof *token);
    putchar(token->text[0]);
}
