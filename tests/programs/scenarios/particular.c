// Crashes only with a variable set, a file in its working directory, and an input named `*.png`.
//
// bug strict: null-dereference ["x"]
#include "../input.h"

const char *decoder = "lenient";

int main(int argc, char **argv) {
    const char *mode = getenv("MODE"), *suffix = strrchr(argv[argc - 1], '.');
    if (!mode || strcmp(mode, "strict") != 0 || access("settings", R_OK) != 0)
        return 0;
    if (suffix && strcmp(suffix, ".png") == 0 && access(argv[argc - 1], R_OK) == 0)
        decoder = NULL; // cause: strict
    putchar(decoder[0]);
}
