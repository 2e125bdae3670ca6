// Two bugs crash at one instruction, under one stack, on one address.
//
// bug reset: null-dereference ["r", "or"]
// bug handover: null-dereference ["h", "roh"]
// clean: ["", "ro"]
#include "input.h"

struct stream {
    char *buffer;
    char *spare;
    int generation;
};

static char storage[8];

SEPARATE void reset(struct stream *stream) {
    stream->generation++;
    stream->buffer = NULL; // cause: reset
}

SEPARATE char *hand_over(struct stream *stream) {
    char *buffer = stream->buffer;
    stream->buffer = NULL; // cause: handover
    return buffer;
}

SEPARATE void flush(struct stream *stream) {
    stream->buffer[0] = '\n';
}

int main(void) {
    struct stream stream = {storage, NULL, 0};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'r')
            reset(&stream);
        else if (command == 'h')
            stream.spare = hand_over(&stream);
        else
            stream.buffer = storage;
    }
    flush(&stream);
}
