// A value's tag is not checked. The numbers that were stored in it are no bugs; the read is.
//
// bug unchecked: wild-pointer|null-dereference ["iA", "i\u0000", "f"]
// clean: ["s"]
#include "input.h"

struct value {
    enum { INTEGER, REAL, STRING } tag;
    union {
        int integer;
        double real;
        const char *string;
    } as;
};

struct machine {
    struct value top;
    const char *error;
};

SEPARATE void push(struct machine *machine, unsigned command) {
    if (command == 'i') {
        machine->top.tag = INTEGER;
        machine->top.as.integer = read_byte();
    } else if (command == 'f') {
        machine->top.tag = REAL;
        machine->top.as.real = 1.5;
    } else {
        machine->top.tag = STRING;
        machine->top.as.string = "text";
    }
}

SEPARATE void raise_error(struct machine *machine) {
    machine->error = machine->top.as.string; // cause: unchecked
}

SEPARATE void report(const struct machine *machine) {
    putchar(machine->error[0]);
}

int main(void) {
    struct machine *machine = calloc(1, sizeof *machine);
    load_input();
    push(machine, read_byte());
    raise_error(machine);
    report(machine);
    free(machine);
}
