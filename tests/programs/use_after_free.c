// Two releases go through one wrapper. Each leaves a stale pointer, which is used in two ways.
//
// bug expired: use-after-free ["en", "ec"]
// bug kicked: use-after-free ["kn", "kc"]
// clean: ["nc"]
#include "input.h"

// The allocator keeps its list in a free block's first word, so `name` goes bad without ASan too.
struct user {
    const char *name;
    long visits;
};

struct room {
    struct user *speaker;
    int members;
};

SEPARATE void release(void *block) {
    free(block);
}

SEPARATE void expire(struct room *room, struct user *user) {
    release(user); // cause: expired
    room->members--;
}

SEPARATE void kick(struct room *room, struct user *user) {
    release(user); // cause: kicked
    room->members = 0;
}

SEPARATE void apply(struct room *room, struct user *user, unsigned command) {
    switch (command) {
    case 'e': expire(room, user); break;
    case 'k': kick(room, user); break;
    case 'n': printf("%zu\n", strlen(room->speaker->name)); break;
    case 'c': putchar(room->speaker->name[0]); break;
    }
}

int main(void) {
    struct user *user = malloc(sizeof *user);
    struct room room = {user, 1};
    *user = (struct user){"guest", 1};
    load_input();
    while (more_input())
        apply(&room, user, read_byte());
    free(user);
}
