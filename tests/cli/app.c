/* The first byte of the input says what to do. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct image {
    char *pixels;
};

static void reset(struct image *image) {
    image->pixels = NULL;
}

/* Makes the file `started`, and waits for the file `go`. */
static void linger(void) {
    fclose(fopen("started", "w"));
    while (access("go", F_OK) != 0)
        usleep(10000);
}

int main(int argc, char **argv) {
    FILE *input = argc > 1 ? fopen(argv[1], "rb") : stdin;
    struct image image = {calloc(1, 8)};
    int command = fgetc(input);
    if (command == 'w')
        linger();
    if (command == 'e')
        fputs("\033[2J\xc2\x9b" "1m\n", stderr);
    if (command == 'd')
        return 100 / (fgetc(input) - '0');
    if (command != 'c')
        reset(&image);
    return image.pixels[0];
}
