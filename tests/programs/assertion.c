// One assertion fails on values from two places, and a check of the program's own aborts.
//
// triage with: --clean
// bug header: assertion ["hA", "hZ"]
// bug doubled: assertion ["dd", "ddd"]
// bug version: abort ["v7", "v9"]
// clean: ["h\u0008d", "h\u0010", "d", "v1"]
#include "input.h"
#include <assert.h>

struct format {
    unsigned depth, version;
};

SEPARATE void read_depth(struct format *format) {
    format->depth = read_byte(); // cause: header
}

SEPARATE void double_depth(struct format *format) {
    format->depth *= 2; // cause: doubled
}

SEPARATE void read_version(struct format *format) {
    format->version = read_byte(); // cause: version
}

SEPARATE void convert(const struct format *format) {
    assert(format->depth <= 32);
    if (format->version != '1') {
        fputs("unknown version\n", stderr);
        abort();
    }
}

int main(void) {
    struct format format = {16, '1'};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'h')
            read_depth(&format);
        else if (command == 'd')
            double_depth(&format);
        else
            read_version(&format);
    }
    convert(&format);
}
