#include "../programs/./shapes.h"
#include <stdlib.h>
#include <string.h>

typedef struct {
    short x, y;
} Point;

struct image {
    int *pixels;
    Point corners[2][3];
    union {
        char tag;
        long wide;
        float ratio;
    };
    unsigned low : 8, high : 9;
    int (*filter)(int);
    struct vault *vault;
    char tail[];
};

struct span {
    long start, length;
};

Point origin[3] = {{1, 2}};
volatile long sink;

/* Weak, so that the caller cannot know which fields are read. */
__attribute__((noinline, weak)) struct image *paint(struct image *img, struct span span, int shade) { /* @paint */
    poke(img->pixels, shade); /* @inlined */
    sink = span.start;
    sink = span.length;
    sink = shade;
    return img;
}

__attribute__((noinline)) int draw(int seed, const char *title) { /* @draw */
    struct image canvas = {.vault = open_vault(), .wide = 99};
    char label[24];
    long kept = seed * sink + 1234;
    memcpy(label, title, strlen(title) % 8);
    if (label[0] == '?')
        abort();
    paint(&canvas, (struct span){seed + 10, seed + 20}, seed + 40); /* @call */
    sink = kept;
    return label[seed];
}

int main(int argc, char **argv) {
    sink = draw(argc, argv[0]); /* @main */
    return 0;
}
