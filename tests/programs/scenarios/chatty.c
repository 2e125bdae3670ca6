// Prints 16 MiB between the cause and the crash.
//
// bug silenced: null-dereference ["x"]
#include "../input.h"

const char *farewell = "goodbye";
static char page[1 << 16];

int main(void) {
    farewell = NULL; // cause: silenced
    memset(page, 'x', sizeof page);
    for (int i = 0; i < 256; i++)
        fwrite(page, 1, sizeof page, stderr);
    fputs("\nlast words\n", stderr);
    putchar(farewell[0]);
}
