// Two callers each drop a reference that they only borrowed. The function that counts and frees is no bug.
//
// builds: gcc-asan clang-asan clang-lines-asan
// bug log: use-after-free ["ls", "sbls", "l"]
// bug ping: use-after-free ["ps", "bsps"]
// clean: ["s", "bbs"]
#include "input.h"

struct channel {
    unsigned holders, sent;
};

struct channel *current;

SEPARATE struct channel *hold(struct channel *channel) {
    channel->holders++;
    return channel;
}

SEPARATE void let_go(struct channel *channel) {
    channel->holders--;
    if (channel->holders == 0)
        free(channel);
}

SEPARATE void broadcast(void) {
    struct channel *channel = hold(current);
    channel->sent += 10;
    let_go(channel);
    puts("broadcast");
}

SEPARATE void log_traffic(void) {
    struct channel *channel = current; // cause: log
    unsigned sent = channel->sent;
    let_go(channel); // cause: log
    printf("%u sent\n", sent);
}

SEPARATE void ping(void) {
    struct channel *channel = current; // cause: ping
    channel->sent++;
    let_go(channel); // cause: ping
    puts("ping");
}

int main(void) {
    current = hold(calloc(1, sizeof *current));
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'b')
            broadcast();
        else if (command == 'l')
            log_traffic();
        else if (command == 'p')
            ping();
        else
            current->sent++;
    }
    let_go(current);
}
