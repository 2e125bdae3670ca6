// The C library returns null, and the result goes unchecked.
//
// bug separator: null-dereference ["skey", "s"]
// bug allocation: null-dereference ["a\u007f"]
// clean: ["skey=value", "a"]
#include "input.h"

struct setting {
    char *separator;
    char *buffer;
};

SEPARATE void split(struct setting *setting, char *line) {
    setting->separator = strchr(line, '='); // cause: separator
}

SEPARATE void reserve(struct setting *setting, size_t size) {
    setting->buffer = malloc(size); // cause: allocation
}

SEPARATE void terminate(char *text) {
    *text = '\0';
}

int main(void) {
    struct setting setting;
    load_input();
    if (read_byte() == 's') {
        split(&setting, (char *)input.bytes);
        terminate(setting.separator);
    } else {
        reserve(&setting, ((size_t)read_byte() << 48) + 1);
        terminate(setting.buffer);
        free(setting.buffer);
    }
}
