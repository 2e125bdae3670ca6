// A harness for real fuzzers. Its two bugs share a stack, and the first byte picks between them.
//
// bug reset: null-dereference ["1"]
// bug handover: null-dereference ["3"]
// clean: ["0"]
#include "../input.h"

struct stream {
    char *buffer;
    char *spare;
};

static char storage[8];

SEPARATE void reset(struct stream *stream) {
    stream->buffer = NULL; // cause: reset
}

SEPARATE void hand_over(struct stream *stream) {
    stream->spare = stream->buffer;
    stream->buffer = NULL; // cause: handover
}

SEPARATE void flush(struct stream *stream) {
    stream->buffer[0] = '\n';
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct stream stream = {storage, NULL};
    if (size > 0 && data[0] % 8 == 1)
        reset(&stream);
    if (size > 0 && data[0] % 8 == 3)
        hand_over(&stream);
    flush(&stream);
    return 0;
}

#if defined AFL_PERSISTENT
__AFL_FUZZ_INIT()

int main(void) {
    __AFL_INIT();
    const uint8_t *data = __AFL_FUZZ_TESTCASE_BUF;
    while (__AFL_LOOP(1000))
        LLVMFuzzerTestOneInput(data, __AFL_FUZZ_TESTCASE_LEN);
}
#elif defined AFL_PLAIN
int main(int argc, char **argv) {
    FILE *file = fopen(argv[argc - 1], "rb");
    return file ? LLVMFuzzerTestOneInput(input.bytes, fread(input.bytes, 1, 64, file)) : 1;
}
#endif
