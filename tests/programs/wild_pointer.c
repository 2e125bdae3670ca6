// A number is stored in a union that is later read as a pointer.
//
// bug confused: wild-pointer ["nABCDp", "nPQRSl"]
// clean: ["p", "nABCD"]
#include "input.h"

union value {
    const char *text;
    uint64_t number;
};

SEPARATE void set_number(union value *value) {
    value->number = read_u32(); // cause: confused
}

SEPARATE void print_initial(const union value *value) {
    printf("%c\n", value->text[0]);
}

SEPARATE void print_length(const union value *value) {
    printf("%zu\n", strlen(value->text));
}

int main(void) {
    union value value = {.text = "text"};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'n')
            set_number(&value);
        else if (command == 'p')
            print_initial(&value);
        else if (command == 'l')
            print_length(&value);
    }
}
