// Two indexes come from the input unchecked: one into the heap, a negative one into a global.
//
// bug colour: out-of-bounds ["cABCDr", "cPQRSw"]
// bug note: out-of-bounds ["n\u00c0BCDp"]
// clean: ["c\u0000\u0000\u0000\u0003rwp"]
#include "input.h"

struct state {
    int *palette;
    uint32_t colour;
    int32_t note;
};

long pitches[12] = {262, 277, 294};

SEPARATE void select_colour(struct state *state) {
    state->colour = read_u32(); // cause: colour
}

SEPARATE void select_note(struct state *state) {
    int32_t note = (int32_t)read_u32(); // cause: note
    if (note < 12)
        state->note = note; // cause: note
}

SEPARATE void apply(struct state *state, unsigned command) {
    switch (command) {
    case 'c': select_colour(state); break;
    case 'n': select_note(state); break;
    case 'r': printf("%d\n", state->palette[state->colour]); break;
    case 'w': state->palette[state->colour] = 1; break;
    case 'p': printf("%ld\n", pitches[state->note]); break;
    }
}

int main(void) {
    struct state state = {calloc(16, sizeof(int)), 0, 0};
    load_input();
    while (more_input())
        apply(&state, read_byte());
    free(state.palette);
}
