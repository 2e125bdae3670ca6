// A pool of the program's own poisons what it takes back, and the gaps between its blocks.
// builds: gcc-asan clang-asan clang-lines-asan
// bug closed: use-after-free ["c", "tc"]
// bug reset: use-after-free ["r", "ttr"]
// bug long: out-of-bounds ["l\u0018", "dl\u0030"]
// closed says: a block goes back to its pool
// long says: pooled block
// long never says: given back
// clean: ["l\u0004", "td"]
#include "input.h"
#include <sanitizer/asan_interface.h>

struct item {
    char name[16];
};

static struct item pool[64];
static int taken, given;
static struct item *current;

SEPARATE struct item *pool_take(void) {
    struct item *item = &pool[taken++];
    ASAN_UNPOISON_MEMORY_REGION(item, sizeof *item);
    return item;
}

SEPARATE void pool_give(struct item *item) {
    ASAN_POISON_MEMORY_REGION(item, sizeof *item);
    given++;
}

SEPARATE void on_close(void) {
    pool_give(current); // cause: closed
    given++;
}

SEPARATE void on_reset(void) {
    pool_give(current); // cause: reset
    taken++;
}

SEPARATE void set_name(int length) {
    for (int i = 0; i < length; i++) // cause: long
        ((volatile char *)current->name)[i] = 'x'; // cause: long
}

int main(void) {
    ASAN_POISON_MEMORY_REGION(pool, sizeof pool);
    current = pool_take();
    for (int command; (command = getchar()) != EOF;) {
        if (command == 't')
            current = pool_take();
        else if (command == 'd')
            pool_give(pool_take());
        else if (command == 'c')
            on_close();
        else if (command == 'r')
            on_reset();
        else if (command == 'l')
            set_name(getchar()); // cause: long
    }
    ((volatile char *)current->name)[0] = 0;
}
