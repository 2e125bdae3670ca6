// A copy overruns a local array, and the stack protector aborts on return.
//
// flags: -fstack-protector-strong
// bug length: out-of-bounds|stack-smash ["0aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "("]
// clean: ["\u0005hello"]
#include "input.h"

struct chunk {
    size_t length;
    const unsigned char *data;
};

SEPARATE void read_chunk(struct chunk *chunk) {
    chunk->length = read_byte(); // cause: length
    chunk->data = input.bytes + input.position;
}

SEPARATE void copy_name(char *name, const struct chunk *chunk) {
    memcpy(name, chunk->data, chunk->length);
}

SEPARATE void print_name(const struct chunk *chunk) {
    char name[16];
    copy_name(name, chunk);
    printf("%.4s\n", name);
}

int main(void) {
    struct chunk chunk;
    load_input();
    read_chunk(&chunk);
    print_name(&chunk);
}
