/* Counts a record. Its first byte is a command, and its second a kind. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct record {
    int kind;
    int *counter;
};

static int counts[30];

static int *counter_of(int kind) {
    return kind < 30 ? &counts[kind] : NULL;
}

static void prepare(struct record *record, FILE *input) {
    record->kind = fgetc(input) & 0xff;
    record->counter = counter_of(record->kind);
}

static void count(struct record *record, int depth) {
    if (depth > 0)
        count(record, depth - 1);
    else
        ++*record->counter;
}

int main(int argc, char **argv) {
    FILE *input = fopen(argv[1], "rb");
    struct record record;
    char comment[64] = "";
    int command = fgetc(input);
    if (command == 'w' && fgetc(input) == 'a' && fgetc(input) == 'i')
        pause();
    prepare(&record, input);
    /* check */
    fread(comment, 1, sizeof comment - 1, input);
    fprintf(stderr, "\033[2J%s\n", comment);
    if (command == 'd')
        return 100 / (record.kind - '0');
    if (command == 'l') {
        long sum = 0;
        for (int turn = 0; turn < 1500; turn++)
            sum += turn;
        abort();
    }
    if (command == 'p') {
        union { char bytes[2]; short both; } pair;
        pair.bytes[0] = comment[0];
        pair.bytes[1] = comment[3];
        return 100 / (pair.both - 0x3030);
    }
    if (command == 'c')
        count(&record, 14);
    return 0;
}
