// A field may be absent, and is then null by design. One user tests for that, and one does not.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// triage with: --clean
// bug reply: null-dereference ["r", "Slr", "Sllr"]
// clean: ["l", "Sl", "Ar", "SAlr", "ASrl"]
#include "input.h"

struct address {
    const char *user, *host;
};

struct letter {
    const char *subject;
    const struct address *sender;
};

const struct address ada = {"ada", "home"};

SEPARATE void read_headers(struct letter *letter) {
    letter->subject = "";
    letter->sender = NULL;
    while (more_input() && input.bytes[input.position] < 'a') {
        if (read_byte() == 'A')
            letter->sender = &ada;
        else
            letter->subject = "hello";
    }
}

SEPARATE void list(const struct letter *letter) {
    printf("%s: %s\n", letter->sender ? letter->sender->user : "nobody", letter->subject);
}

SEPARATE void reply(const struct letter *letter) {
    const struct address *to = letter->sender; // cause: reply
    printf("to %s at %s\n", to->user, to->host); // cause: reply
}

int main(void) {
    struct letter letter;
    load_input();
    read_headers(&letter);
    while (more_input()) {
        if (read_byte() == 'r')
            reply(&letter); // cause: reply
        else
            list(&letter);
    }
}
