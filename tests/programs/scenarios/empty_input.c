// Only the empty input crashes.
//
// bug nothing: null-dereference [""]
// clean: ["x"]
#include "../input.h"

SEPARATE const unsigned char *first_line(void) {
    return more_input() ? input.bytes : NULL;
}

int main(void) {
    load_input();
    const unsigned char *line = first_line(); // cause: nothing
    putchar(line[0]);
}
