// One write past an array spoils any of four pointers behind it. Four crash sites are one bug.
//
// bug slot: out-of-bounds|wild-pointer ["4", "5", "6", "7"]
// clean: ["0", "3"]
#include "input.h"

struct machine {
    uint64_t slots[4];
    const char *name;
    int *counter;
    int (*step)(int);
    struct machine *next;
};

SEPARATE void store(struct machine *machine, uint64_t value) {
    machine->slots[read_byte() % 8] = value; // cause: slot
}

SEPARATE void print_name(const struct machine *machine) {
    putchar(machine->name[0]);
}

SEPARATE void count(const struct machine *machine) {
    ++*machine->counter;
}

SEPARATE void run(const struct machine *machine) {
    printf("%d\n", machine->step(-1));
}

SEPARATE void print_next(const struct machine *machine) {
    printf("%d\n", (int)machine->next->slots[0]);
}

int main(void) {
    int counter = 0;
    struct machine machine = {{0}, "machine", &counter, abs, &machine};
    load_input();
    store(&machine, 0x41414141);
    print_name(&machine);
    count(&machine);
    run(&machine);
    print_next(&machine);
}
