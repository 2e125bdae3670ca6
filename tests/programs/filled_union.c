// A copy fills a union past its first member, which is in bounds. The bug is an unchecked divisor in it.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug beat: division-by-zero ["Tabcdxy\u0000\u0000", "K\u0005Tzzzzzz\u0000\u0000"]
// beat says: division by zero
// beat never says: out-of-bounds
// beat never says: out of bounds
// beat never says: outside its object
// beat never says: within the buffer
// clean: ["K\u0000", "Tabcdxy\u0004\u0000"]
#include "input.h"

struct event {
    unsigned type;
    union {
        unsigned char key[1];
        struct {
            uint32_t ticks;
            uint16_t bar, beat;
        } tempo;
    } data;
};

SEPARATE void read_event(struct event *event) {
    event->type = read_byte();
    size_t size = event->type == 'T' ? sizeof event->data.tempo : sizeof event->data.key;
    memcpy(&event->data, input.bytes + input.position, size); // cause: beat
    input.position += size;
}

SEPARATE void play(const struct event *event) {
    if (event->type == 'T')
        printf("%u ticks\n", event->data.tempo.ticks / event->data.tempo.beat); // cause: beat
    else
        printf("key %u\n", event->data.key[0]);
}

int main(void) {
    struct event *event = malloc(sizeof *event);
    load_input();
    while (more_input()) {
        read_event(event);
        play(event); // cause: beat
    }
    free(event);
}
