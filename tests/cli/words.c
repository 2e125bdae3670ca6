/* Copies each word of its input. A word that starts with `!` or `/` crashes it, and `~` hangs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *last;

static void forget(void) {
    last = NULL;
}

int main(int argc, char **argv) {
    FILE *input = fopen(argv[argc - 1], "rb");
    char word[256];
    while (input && fscanf(input, "%255s", word) == 1) {
        size_t size = strlen(word) + 1;
        last = memcpy(malloc(size), word, size);
        last = realloc(last, 2 * size);
        if (word[0] == '~')
            pause();
        if (word[0] == '/')
            return 100 / (word[1] - '0');
        if (word[0] == '!')
            forget();
        printf("%c\n", last[0]);
    }
    return 0;
}
