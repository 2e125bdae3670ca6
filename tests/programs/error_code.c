// A function returns -1 on failure, in two ways, and its caller uses that as a length.
//
// bug unchecked: out-of-bounds ["x", "9"]
// clean: ["4"]
#include "input.h"

struct field {
    int length;
    char *text;
};

SEPARATE int parse_length(unsigned digit) {
    if (digit < '0' || digit > '9') {
        puts("not a digit");
        return -1;
    }
    if (digit > '8')
        return -1;
    return digit - '0';
}

SEPARATE void read_header(struct field *field) {
    field->length = parse_length(read_byte()); // cause: unchecked
}

SEPARATE void blank(struct field *field) {
    memset(field->text, ' ', (unsigned)field->length);
}

int main(void) {
    struct field field = {0, malloc(8)};
    load_input();
    read_header(&field);
    blank(&field);
    free(field.text);
}
