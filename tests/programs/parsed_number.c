// A loop builds a number digit by digit. That is no counter, and the call that parsed it is the cause.
//
// bug slot: out-of-bounds ["900000000", "123456789"]
// clean: ["3"]
#include "input.h"

struct request {
    long slot;
    long *slots;
};

SEPARATE long parse_decimal(void) {
    long number = 0;
    while (more_input())
        number = number * 10 + (read_byte() - '0');
    return number;
}

SEPARATE void parse(struct request *request) {
    request->slot = parse_decimal(); // cause: slot
}

SEPARATE void serve(const struct request *request) {
    request->slots[request->slot] = 1;
}

int main(void) {
    struct request request = {0, calloc(8, sizeof(long))};
    load_input();
    parse(&request);
    serve(&request);
    free(request.slots);
}
