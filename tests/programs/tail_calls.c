// When optimised, the calls between cause and crash are jumps and leave no frames.
//
// bug dropped: null-dereference ["d"]
// bug missing: null-dereference ["m"]
// clean: ["k"]
#include "input.h"

struct job {
    const int *priority;
};

static const int urgent = 9;

SEPARATE int scale(int factor, const int *value) {
    return factor * *value;
}

SEPARATE int rank(const int *priority) {
    return scale(3, priority);
}

SEPARATE int schedule(const struct job *job) {
    return rank(job->priority);
}

SEPARATE int drop_and_schedule(struct job *job) {
    job->priority = NULL; // cause: dropped
    return schedule(job);
}

SEPARATE const int *find_priority(unsigned name) {
    if (name != 'k')
        return NULL;
    return &urgent;
}

SEPARATE int look_up_and_rank(unsigned name) {
    const int *priority = find_priority(name); // cause: missing
    return rank(priority);
}

int main(void) {
    struct job job = {&urgent};
    load_input();
    unsigned command = read_byte();
    printf("%d\n", command == 'd' ? drop_and_schedule(&job) : look_up_and_rank(command));
}
