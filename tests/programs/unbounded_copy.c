// A string runs over a local array and on into the frames above, whatever they hold.
//
// bug copy: out-of-bounds|stack-smash ["aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"]
// clean: ["short"]
#include "input.h"

SEPARATE void greet(const char *text) {
    char name[16];
    strcpy(name, text); // cause: copy
    puts(name);
}

int main(void) {
    load_input();
    greet((const char *)input.bytes);
    return puts("done") < 0;
}
