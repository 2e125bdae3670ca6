// Every field goes through one reader, which trusts its caller. Two callers do not check what is left.
//
// builds: gcc-asan clang-asan clang-lines-asan
// triage with: --clean
// bug stamp: out-of-bounds ["s", "sabc", "vxysab"]
// bug number: out-of-bounds ["n\u0003a", "sabcdn\u0004abc", "vxyn\u0001"]
// clean: ["v", "vxy", "sabcd", "n", "n\u0002ab", "n\u0009a", "vxysabcdn\u0004abcd"]
#include "input.h"

SEPARATE uint32_t read_bytes(const unsigned char *p, size_t n) {
    uint32_t value = 0;
    while (n-- > 0)
        value = value << 8 | *p++;
    return value;
}

// Each of these gives the size of its field, or zero for a bad one.
SEPARATE size_t read_version(const unsigned char *p, size_t left) {
    if (left < 2)
        return 0;
    printf("version %u\n", read_bytes(p, 2));
    return 2;
}

SEPARATE size_t read_stamp(const unsigned char *p, size_t left) {
    printf("stamp %u\n", read_bytes(p, 4)); // cause: stamp
    return 4;
}

SEPARATE size_t read_number(const unsigned char *p, size_t left) {
    if (left < 1)
        return 0;
    size_t width = read_bytes(p, 1); // cause: number
    if (width > 4) // cause: number
        return 0;
    printf("number %u\n", read_bytes(p + 1, width)); // cause: number
    return 1 + width;
}

int main(void) {
    size_t size, used = 1;
    load_input();
    unsigned char *data = copy_input(&size);
    for (size_t at = 0; used > 0 && at < size; at += used) {
        unsigned tag = read_bytes(data + at++, 1);
        if (tag == 'v')
            used = read_version(data + at, size - at);
        else if (tag == 's')
            used = read_stamp(data + at, size - at);
        else
            used = read_number(data + at, size - at);
    }
    free(data);
}
