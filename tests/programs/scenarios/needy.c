// Needs something before it can work, as the variable NEEDS says. Only `n` is a bug.
#include "../input.h"
#include <assert.h>

static int needs(const char *what) {
    return strcmp(getenv("NEEDS"), what) == 0;
}

int main(int argc, char **argv) {
    if (needs("variable") && !getenv("MODE")) {
        fputs("MODE is not set\n", stderr);
        abort();
    }
    if (needs("table"))
        fgetc(fopen("no-such-table", "r"));
    if (needs("option")) {
        fputs("no such option\n", stderr);
        for (int line = 0; line < 30; line++)
            printf("  --option-%d\n", line);
        return 2;
    }
    if (needs("size"))
        assert(lseek(STDIN_FILENO, 0, SEEK_END) % 4 == 0);
    load_input();
    if (needs("output") || needs("log")) {
        FILE *file = fopen(getenv("FILE"), "w");
        if (!file)
            perror("cannot write");
        if (!file && needs("output"))
            abort();
    }
    if (needs("unchecked"))
        fputc('x', fopen(getenv("FILE"), "w"));
    if (read_byte() == 'n')
        abort();
}
