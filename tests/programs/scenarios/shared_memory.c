// Another process changes shared memory, which the native engine cannot replay.
//
// bug cleared: null-dereference ["x"]
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

const char *name = "name";

int main(void) {
    int *done = mmap(0, sizeof *done, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        *done = 1;
        _exit(0);
    }
    wait(0);
    if (*done)
        name = 0; // cause: cleared
    return name[0];
}
