/* Usage: app SETTINGS INPUT. The first byte of the input says what to do. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct image {
    char *pixels;
};

void reset(struct image *image);

#ifdef LIBRARY

void reset(struct image *image) {
    image->pixels = NULL;
}

#else

/* Prints the start of the file that the rest of the input names. */
static void show(FILE *input) {
    static char path[4096], text[8192];
    FILE *file = fopen(fgets(path, sizeof path, input), "r");
    if (file)
        fwrite(text, 1, fread(text, 1, sizeof text, file), stderr);
    else
        fputs("it is hidden\n", stderr);
}

int main(int argc, char **argv) {
    int divisor = fgetc(fopen(argv[1], "r")) - '0';
    FILE *input = fopen(argv[2], "rb");
    struct image image = {calloc(1, 8)};
    int command = fgetc(input);
    while (command == 'w' && access(GATE, F_OK) == 0)
        usleep(20000);
    if (command == 's')
        show(input);
    if (command == 'd')
        return 100 / divisor;
    if (command == 'o')
        image.pixels[fgetc(input) - '0'] = 1;
    else if (command != 'c')
        reset(&image);
    int first = image.pixels[0];
    free(image.pixels);
    return first;
}

#endif
