// Starts a child and a grandchild that ignore polite signals, creates the file that it is given, and
// waits. Each ends by itself after two minutes, so a failed test leaves nothing behind for good.
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv) {
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    if (fork() == 0 && fork() == 0) {
        setsid();
        close(creat(argv[argc - 1], 0600));
    }
    sleep(120);
}
