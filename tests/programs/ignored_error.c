// A call says that the input is too short. One caller ignores that, and its later read runs off the end.
//
// builds: gcc-asan clang-asan clang-lines-asan
// triage with: --clean
// bug line: out-of-bounds ["L", "Lab", "PabLabc"]
// clean: ["P", "Pa", "Pab", "Labcd", "PabLwxyz", "LabcdPxy"]
#include "input.h"

struct stream {
    const unsigned char *bytes;
    size_t size, position;
};

SEPARATE int expect(const struct stream *stream, size_t count) {
    return stream->size - stream->position >= count ? 0 : -1;
}

SEPARATE unsigned take_coordinate(struct stream *stream) {
    const unsigned char *pair = stream->bytes + stream->position;
    stream->position += 2;
    return pair[0] * 256 + pair[1];
}

SEPARATE int read_point(struct stream *stream) {
    if (expect(stream, 2) < 0)
        return -1;
    printf("point %u\n", take_coordinate(stream));
    return 0;
}

SEPARATE int read_line(struct stream *stream) {
    expect(stream, 4); // cause: line
    unsigned from = take_coordinate(stream); // cause: line
    unsigned to = take_coordinate(stream); // cause: line
    printf("line %u %u\n", from, to);
    return 0;
}

int main(void) {
    struct stream stream = {0};
    load_input();
    unsigned char *bytes = copy_input(&stream.size);
    stream.bytes = bytes;
    for (int status = 0; status == 0 && expect(&stream, 1) == 0;)
        status = bytes[stream.position++] == 'L' ? read_line(&stream) : read_point(&stream);
    free(bytes);
}
