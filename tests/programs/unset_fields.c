// One constructor leaves two fields zero. Each field is one bug, wherever it is used.
//
// bug palette: null-dereference ["c", "Lc", "d"]
// bug label: null-dereference ["l", "Pl"]
// palette says: new_sprite
// clean: ["PLcdl"]
#include "input.h"

struct sprite {
    int width;
    const int *palette;
    const char *label;
};

static const int greys[] = {0, 128, 255};

SEPARATE void *checked_calloc(size_t size) {
    void *block = calloc(1, size);
    if (!block)
        exit(1);
    return block;
}

SEPARATE void *allocate(size_t size) {
    return checked_calloc(size);
}

SEPARATE struct sprite *new_sprite(void) {
    struct sprite *sprite = allocate(sizeof *sprite);
    sprite->width = 8;
    return sprite;
}

SEPARATE void apply(struct sprite *sprite, unsigned command) {
    switch (command) {
    case 'P': sprite->palette = greys; break;
    case 'L': sprite->label = "ship"; break;
    case 'c': printf("%d\n", sprite->palette[1]); break; // cause: palette
    case 'd': printf("%x\n", sprite->palette[2] * sprite->width); break; // cause: palette
    case 'l': putchar(sprite->label[0]); break; // cause: label
    }
}

int main(void) {
    struct sprite *sprite = new_sprite();
    load_input();
    while (more_input())
        apply(sprite, read_byte());
    free(sprite);
}
