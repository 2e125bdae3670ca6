// Every option is stored by one setter and fetched by one getter. Each user that lacks its own check is a bug.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug tabs: division-by-zero ["=\u0000\u0000\u0000\u0000\u0000t", "=\u0001\u0000\u0000\u0000\u0001c=\u0000\u0000\u0000\u0000\u0000t"]
// bug theme: out-of-bounds|wild-pointer ["=\u0001ABCDc", "=\u0000\u0000\u0000\u0000\u0004t=\u0001WXYZc"]
// clean: ["tc", "=\u0000\u0000\u0000\u0000\u0002t", "=\u0001\u0000\u0000\u0000\u0002c"]
#include "input.h"

enum { TAB_WIDTH, THEME, OPTIONS };

struct option {
    int is_set;
    uint32_t value;
} options[OPTIONS];

long backgrounds[] = {0xffffff, 0x202020, 0xfdf6e3};

SEPARATE void set_option(unsigned which, uint32_t value) {
    options[which].value = value;
    options[which].is_set = 1;
}

SEPARATE uint32_t get_option(unsigned which, uint32_t otherwise) {
    return options[which].is_set ? options[which].value : otherwise;
}

SEPARATE void print_tab_stop(unsigned column) {
    uint32_t width = get_option(TAB_WIDTH, 8); // cause: tabs
    printf("%u\n", column - column % width); // cause: tabs
}

SEPARATE void print_background(void) {
    uint32_t theme = get_option(THEME, 0); // cause: theme
    printf("%lx\n", backgrounds[theme]); // cause: theme
}

int main(void) {
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == '=') {
            unsigned which = read_byte() % OPTIONS;
            set_option(which, read_u32());
        } else if (command == 't') {
            print_tab_stop(37);
        } else if (command == 'c') {
            print_background();
        }
    }
}
