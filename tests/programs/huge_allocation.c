// Two counts from the input each size a block with no limit, through one wrapper of `malloc`.
// A sanitizer either reports the size or gives null, at which the wrapper aborts.
//
// builds: gcc-asan clang-asan clang-lines-asan
// bug pages: out-of-memory|abort ["pABCD", "t\u0000\u0000\u0000\u0001pzzzz"]
// bug tiles: out-of-memory|abort ["t\u0000ABC", "p\u0000\u0000\u0000\u0002t\u0000zzz"]
// clean: ["p\u0000\u0000\u0000\u0003", "t\u0000\u0000\u0000\u0010"]
#include "input.h"

SEPARATE void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

SEPARATE void load_pages(void) {
    size_t pages = read_u32(); // cause: pages
    void *text = allocate(pages * 4096); // cause: pages
    printf("%zu pages\n", pages);
    free(text);
}

SEPARATE void load_tiles(void) {
    size_t side = read_u32(); // cause: tiles
    size_t size = side * side; // cause: tiles
    void *map = allocate(size); // cause: tiles
    printf("%zu tiles\n", size);
    free(map);
}

int main(void) {
    load_input();
    while (more_input()) {
        if (read_byte() == 'p')
            load_pages();
        else
            load_tiles();
    }
}
