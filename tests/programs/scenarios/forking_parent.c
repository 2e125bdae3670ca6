// The work, and the crash, happen in a second child. The parent passes its fate on as a shell does.
//
// bug cleared: null-dereference ["c"]
// clean: ["k"]
#include "../input.h"
#include <sys/wait.h>

const char *greeting = "hello";

SEPARATE void configure(void) {
    if (read_byte() == 'c')
        greeting = NULL; // cause: cleared
}

SEPARATE int work(void) {
    load_input();
    configure();
    return greeting[0] != 'h';
}

int main(void) {
    int status;
    if (fork() == 0)
        _exit(0);
    wait(&status);
    if (fork() == 0)
        _exit(work());
    wait(&status);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
