// ASan reports this copy although it stays within its buffer.
// bug shifted: other ["1abcdefgh", "2abcdefghijk"]
// shifted never says: outside its object
// clean: ["8abcdefghij"]
// builds: clang-asan
#include "input.h"
#include <stdio.h>
#include <string.h>

SEPARATE void drop_front(char *text, size_t size, size_t count) {
    memcpy(text, text + count, size - count); // cause: shifted
}

int main(void) {
    char text[64];
    size_t size = fread(text, 1, sizeof text, stdin);
    size_t count = size > 0 ? text[0] - '0' : 0;
    if (count < size)
        drop_front(text, size, count);
    return 0;
}
