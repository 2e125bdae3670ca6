// A wrapper allocates and zeroes for two constructors, and each forgets a field.
//
// bug reader: null-dereference ["r"]
// bug writer: null-dereference ["w"]
// reader says: new_reader
// writer says: new_writer
#include "input.h"

struct reader {
    long offset;
    const char *source;
};

struct writer {
    long written;
    char *sink;
};

SEPARATE void *allocate_zeroed(size_t size) {
    void *block = malloc(size);
    if (!block)
        exit(1);
    memset(block, 0, size);
    return block;
}

SEPARATE struct reader *new_reader(void) {
    struct reader *reader = allocate_zeroed(sizeof *reader);
    reader->offset = 1;
    return reader;
}

SEPARATE struct writer *new_writer(void) {
    struct writer *writer = allocate_zeroed(sizeof *writer);
    writer->written = 2;
    return writer;
}

int main(void) {
    struct reader *reader = new_reader();
    struct writer *writer = new_writer();
    load_input();
    if (read_byte() == 'r')
        putchar(reader->source[reader->offset]); // cause: reader
    else
        writer->sink[writer->written] = 'w'; // cause: writer
}
