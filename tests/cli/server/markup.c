/* Has markup in its source and its output. The first byte of the input picks a bug. */
#include <stdio.h>
#include <stdlib.h>

static char storage[2], *pixels = storage;

int main(int argc, char **argv) {
    FILE *input = fopen(argv[argc - 1], "rb");
    fputs("<img src=x onerror=alert(1)></pre>\n", stderr);
    int command = fgetc(input);
    if (command == 'd')
        return 100 / (fgetc(input) - '0');
    if (command == 'o') {
        char *row = malloc(16);
        long column = fgetc(input);
        row[column << 24] = 1;
    }
    if (command == 'f') {
        char *image = malloc(1 << 20);
        free(image);
        return image[0];
    }
    pixels = NULL; /* </code><img src=x> */
    if (fgetc(input) == '2')
        return pixels[1];
    return pixels[0];
}
