// Passes its input through a fixed name in /tmp, and ends well if its own folder lies open.
//
// bug null: null-dereference ["n1", "n2"]
// bug zero: division-by-zero ["d1", "d2"]
#include "../input.h"
#include <libgen.h>
#include <sys/stat.h>

const char *name = "name";
int divisor = 1;

int main(int argc, char **argv) {
    const char *path = getenv("COPY");
    struct stat facts;
    FILE *copy = fopen(path, "w");
    if (!copy)
        abort();
    fputc(getchar(), copy);
    fclose(copy);
    if (stat(path, &facts) != 0 || chdir(dirname(argv[0])) != 0)
        return 0;
    if (fopen("fixed_name.lock", "w") || fopen(".env", "r"))
        return 0;
    int command = fgetc(fopen(path, "r"));
    if (unlink(path) != 0)
        return 0;
    if (command == 'n')
        name = NULL; // cause: null
    if (command == 'd')
        divisor = 0;
    return name[0] / divisor; // cause: zero
}
