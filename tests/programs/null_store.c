// A pointer is cleared in one place and used in three others.
//
// bug cleared: null-dereference ["cr", "wcw", "rcl"]
// clean: ["rwl", "cor"]
#include "input.h"

struct image {
    int width;
    char *pixels;
};

static char storage[16] = "pixels";

SEPARATE void close_image(struct image *image) {
    image->width = 0;
    image->pixels = NULL; // cause: cleared
}

SEPARATE void open_image(struct image *image) {
    image->width = sizeof storage;
    image->pixels = storage;
}

SEPARATE void apply(struct image *image, unsigned command) {
    if (command == 'r')
        printf("%d\n", image->pixels[3]);
    else if (command == 'w')
        image->pixels[5] = 'w';
    else if (command == 'l')
        printf("%zu\n", strlen(image->pixels));
}

int main(void) {
    struct image image;
    load_input();
    open_image(&image);
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'c')
            close_image(&image);
        else if (command == 'o')
            open_image(&image);
        else
            apply(&image, command);
    }
}
