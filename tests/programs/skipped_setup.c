// Two conditions disagree at their edge, so a set-up is skipped and a pointer keeps its first null.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug edge: null-dereference ["2a", "2xyz"]
// clean: ["0ab", "1a", "3abc", "9z", "2"]
#include "input.h"

struct filter {
    unsigned order, seen;
    int *history;
};

SEPARATE struct filter *new_filter(void) {
    return calloc(1, sizeof(struct filter));
}

SEPARATE void configure(struct filter *filter, unsigned order) {
    filter->order = order;
    if (order > 2) // cause: edge
        filter->history = calloc(order, sizeof(int)); // cause: edge
}

SEPARATE int smooth(struct filter *filter, int sample) {
    if (filter->order < 2) // cause: edge
        return sample;
    int *oldest = &filter->history[filter->seen++ % filter->order]; // cause: edge
    return *oldest = (*oldest + sample) / 2; // cause: edge
}

int main(void) {
    struct filter *filter = new_filter();
    load_input();
    configure(filter, read_byte() % 16);
    while (more_input())
        printf("%d\n", smooth(filter, read_byte()));
    free(filter->history);
    free(filter);
}
