// Two requirements fail through one macro and the two functions behind it. Each is a bug.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug month: abort|assertion ["m\u000d", "h\u0009m\u0000"]
// bug hour: abort|assertion ["h\u0018", "m\u0002hz"]
// clean: ["m\u0001h\u0000", "h\u0017m\u000c"]
#include "input.h"

#define REQUIRE(condition) require(!!(condition), __func__)

struct date {
    unsigned field, month, hour;
};

SEPARATE void give_up(const char *where) {
    fprintf(stderr, "giving up in %s\n", where);
    abort();
}

SEPARATE void require(int is_met, const char *where) {
    if (!is_met)
        give_up(where);
}

SEPARATE void next_field(struct date *date) {
    date->field = read_byte();
}

SEPARATE void take_month(struct date *date) {
    next_field(date); // cause: month
    REQUIRE(date->field >= 1 && date->field <= 12); // cause: month
    date->month = date->field;
}

SEPARATE void take_hour(struct date *date) {
    next_field(date); // cause: hour
    REQUIRE(date->field < 24); // cause: hour
    date->hour = date->field;
}

int main(void) {
    struct date date = {0};
    load_input();
    while (more_input()) {
        if (read_byte() == 'm')
            take_month(&date);
        else
            take_hour(&date);
    }
    printf("%u %u\n", date.month, date.hour);
}
