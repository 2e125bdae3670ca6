// Computes for as many million rounds as its argument says, then crashes just after the cause.
// What it crashes on is made before that, so some of the analysis's questions reach across it all.
//
// bug cleared: null-dereference ["n"]
// bug index: out-of-bounds ["i9"]
// clean: ["c"]
#include "../input.h"

struct job {
    unsigned long *result;
    char *slots;
};

SEPARATE unsigned long compute(unsigned long rounds) {
    unsigned long state = 1;
    for (unsigned long round = 0; round < rounds; round++)
        state = state * 6364136223846793005UL + round;
    return state;
}

int main(int argc, char **argv) {
    load_input();
    unsigned command = read_byte();
    struct job *job = malloc(sizeof *job);
    job->result = malloc(sizeof *job->result);
    job->slots = malloc(16);

    unsigned long state = compute((argc > 1 ? atol(argv[1]) : 200) * 1000000);
    if (command == 'n')
        job->result = NULL; // cause: cleared
    if (command == 'i') {
        long slot = (long)read_byte() << 32; // cause: index
        job->slots[slot] = 1; // cause: index
    }
    *job->result = state;
}
