// Two statements each move a cursor on without a look at what is left. One read fails for both.
//
// builds: gcc-asan clang-lines-asan
// bug stamp: out-of-bounds ["s", "..sab"]
// bug checksum: out-of-bounds ["c", "s12345678c1"]
// clean: ["..", "s12345678c1234."]
#include "input.h"

typedef const unsigned char *cursor;

SEPARATE cursor skip_record(cursor at) {
    static int stamps, checksums;
    unsigned kind = *at++;
    if (kind == 's') {
        at += 8; // cause: stamp
        printf("stamp %d ends at %p\n", ++stamps, at); // cause: stamp
    }

    if (kind == 'c') {
        at += 4; // cause: checksum
        fprintf(stderr, "checksum %d ends at %p\n", ++checksums, at); // cause: checksum
    }
    return at;
}

int main(void) {
    size_t size;
    load_input();
    cursor text = copy_input(&size);
    for (cursor at = text; at != text + size;)
        at = skip_record(at);
    free((void *)text);
}
