/* The input is a letter that says what to take, and how much of it. Then the program aborts. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char block[1 << 20];

static void write_files(const char *folder, int count, int deleted) {
    char name[4096];
    for (int n = 0; n < count; n++) {
        snprintf(name, sizeof name, "%s/part-%d", folder, n);
        int file = creat(name, 0600);
        if (write(file, block, sizeof block) != sizeof block)
            exit(1);
        if (deleted)
            unlink(name);
        else
            close(file);
    }
}

static void *rest(void *unused) {
    pause();
    return unused;
}

static int is_traced(void) {
    int tracer = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(block, sizeof block, status))
        sscanf(block, "TracerPid: %d", &tracer);
    return tracer != 0;
}

int main(int argc, char **argv) {
    char what = 0, wait = 0;
    int count = 0;
    pthread_t thread;
    if (scanf("%c%d%c", &what, &count, &wait) < 2)
        return 1;
    if (what == 'w' || what == 'd' || what == 'a')
        write_files(what == 'a' ? argv[1] : ".", count, what == 'd');
    for (int n = 0; what == 'p' && n < count; n++)
        if (fork() == 0)
            pause();
    for (int n = 0; what == 't' && n < count; n++)
        pthread_create(&thread, NULL, rest, NULL);
    if (what == 's') {
        memset(malloc(count << 20), 1, count << 20);
        for (int n = 0; n < 4; n++)
            if (fork() == 0)
                pause();
        if (vfork() == 0)
            _exit(usleep(200000));
    }
    while (what == 'c' && clock() < count * (CLOCKS_PER_SEC / 1000))
        for (volatile int n = 0; n < 1000000; n++)
            ;
    /* These two stand for a program that recording makes far slower, or far larger. */
    if (what == 'r' && is_traced())
        pause();
    if (what == 'm' && is_traced())
        for (;; usleep(1000))
            memset(malloc(1 << 20), 1, 1 << 20);
    while (what == 'g' && access(argv[1], F_OK) == 0)
        usleep(10000);
    /* With a `!` it waits to be stopped, so that no test races the watchdog. */
    if (wait == '!')
        pause();
    abort();
}
