// Passes its input through a named and then a nameless temporary file, as fuzz harnesses do.
//
// bug copied: null-dereference ["x"]
#include "../input.h"
#include <stdlib.h>
#include <unistd.h>

const char *greeting = "hello";

int main(void) {
    char name[] = "/tmp/harness-XXXXXX";
    if (write(mkstemp(name), "x", 1) != 1)
        return 1;
    FILE *named = fopen(name, "r"), *nameless = tmpfile();
    unlink(name);
    if (!named || !nameless)
        return 1;
    fputc(fgetc(named), nameless);
    rewind(nameless);
    if (fgetc(nameless) == 'x')
        greeting = NULL; // cause: copied
    putchar(greeting[0]);
}
