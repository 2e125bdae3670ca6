// A lookup fails in three ways. Each caller that does not check is one bug, whichever way it failed.
//
// bug size: null-dereference ["s!", "sz", "sb"]
// bug name: null-dereference ["n!", "nb"]
// clean: ["sa", "nc"]
#include "input.h"

struct font {
    int loaded, size;
    const char *name;
};

struct font fonts[] = {{1, 10, "serif"}, {0, 12, "sans"}, {1, 14, "mono"}};

SEPARATE struct font *find_font(unsigned letter) {
    if (letter < 'a') {
        puts("not a letter");
        return NULL;
    }
    if (letter > 'c')
        return NULL;
    if (!fonts[letter - 'a'].loaded) {
        fputs("not loaded\n", stderr);
        return NULL;
    }
    return &fonts[letter - 'a'];
}

SEPARATE void print_size(unsigned letter) {
    struct font *font = find_font(letter); // cause: size
    puts("size:");
    printf("%d\n", font->size);
}

SEPARATE void print_name(unsigned letter) {
    struct font *font = find_font(letter); // cause: name
    puts("name:");
    puts(font->name);
}

int main(void) {
    load_input();
    if (read_byte() == 's')
        print_size(read_byte());
    else
        print_name(read_byte());
}
