// Loops walk off a block, by index and by pointer. Their bound is the cause, not their counter.
//
// bug count: out-of-bounds ["\u0001BCDi", "\u0002BCDp"]
// clean: ["\u0000\u0000\u0000\u0010ip"]
#include "input.h"

struct track {
    uint32_t count;
    short *samples;
};

SEPARATE void read_header(struct track *track) {
    track->count = read_u32(); // cause: count
}

SEPARATE void ramp(struct track *track) {
    for (uint32_t i = 0; i < track->count; i++)
        track->samples[i] = (short)i;
}

SEPARATE int peak(const struct track *track) {
    int highest = 0;
    const short *end = track->samples + track->count;
    for (const short *sample = track->samples; sample < end; sample++)
        if (*sample > highest)
            highest = *sample;
    return highest;
}

int main(void) {
    struct track track = {0, calloc(64, sizeof(short))};
    load_input();
    read_header(&track);
    while (more_input()) {
        if (read_byte() == 'i')
            ramp(&track);
        else
            printf("%d\n", peak(&track));
    }
    free(track.samples);
}
