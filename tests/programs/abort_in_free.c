// A loop runs into the next block's header, and freeing that block aborts.
//
// bug width: out-of-bounds|heap-corruption ["\u001a", "\u001c"]
// clean: ["\u0018"]
#include "input.h"

struct canvas {
    unsigned width;
    unsigned char *row;
    unsigned char *mask;
};

SEPARATE void read_header(struct canvas *canvas) {
    canvas->width = read_byte(); // cause: width
    canvas->row = malloc(24);
    canvas->mask = malloc(24);
}

SEPARATE void shade(struct canvas *canvas) {
    for (unsigned x = 0; x < canvas->width; x++)
        canvas->row[x] = 0x81 + 8 * x;
}

SEPARATE void destroy(struct canvas *canvas) {
    free(canvas->mask);
    free(canvas->row);
}

int main(void) {
    struct canvas canvas;
    load_input();
    read_header(&canvas);
    shade(&canvas);
    destroy(&canvas);
}
