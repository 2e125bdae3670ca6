// A pool clears each object that it hands out, and one of two constructors forgets a field.
//
// bug bounds: null-dereference ["cl", "ch"]
// clean: ["nlh"]
#include "input.h"

struct range {
    long tag;
    const long *bounds;
    struct range *next_free;
};

static const long limits[] = {1, 9};
struct range *free_list;

SEPARATE struct range *pool_alloc(void) {
    struct range *range = free_list;
    free_list = range->next_free;
    memset(range, 0, sizeof *range);
    return range;
}

SEPARATE struct range *make(unsigned how) {
    struct range *range = pool_alloc();
    range->tag = how;
    if (how == 'n')
        range->bounds = limits;
    return range;
}

SEPARATE void print(const struct range *range, unsigned which) {
    if (which == 'l') // cause: bounds
        printf("from %ld\n", range->bounds[0]); // cause: bounds
    else
        putchar('0' + range->bounds[1]); // cause: bounds
}

int main(void) {
    struct range *pool = malloc(2 * sizeof *pool);
    pool[0].next_free = &pool[1];
    free_list = pool;
    load_input();
    struct range *range = make(read_byte());
    while (more_input())
        print(range, read_byte());
    free(pool);
}
