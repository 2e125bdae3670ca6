// An error path frees a buffer that two later paths free again. The first release is the cause.
//
// bug rejected: double-free ["x", "xr"]
// clean: ["r", ""]
#include "input.h"

struct decoder {
    char *row;
    int errors;
};

SEPARATE void release(void *block) {
    if (block)
        free(block);
}

SEPARATE void reject_row(struct decoder *decoder) {
    release(decoder->row); // cause: rejected
    decoder->errors++;
}

SEPARATE void restart(struct decoder *decoder) {
    release(decoder->row);
    decoder->row = malloc(64);
}

SEPARATE int finish(struct decoder *decoder) {
    release(decoder->row);
    return decoder->errors;
}

int main(void) {
    struct decoder decoder = {malloc(64), 0};
    load_input();
    while (more_input()) {
        if (read_byte() == 'x')
            reject_row(&decoder);
        else
            restart(&decoder);
    }
    return finish(&decoder);
}
