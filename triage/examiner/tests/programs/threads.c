#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

long shared;
char *volatile nothing;
char turn;

// Relaxed accesses put the threads in order without synchronising them.
static void await_turn(char mine) {
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != mine)
        usleep(1000);
}

static void *add(void *unused) {
    await_turn('a');
    shared += 1; // @add
    __atomic_store_n(&turn, 'b', __ATOMIC_RELAXED);
    return unused;
}

// Stands in for a race that the engine's schedule hides: the engine traps `rdtsc`, and other runs do not.
static void *crash_unless_recorded(void *unused) {
    int mode = 0;
    prctl(PR_GET_TSC, &mode);
    if (mode == PR_TSC_ENABLE)
        *nothing = 1; // @crash
    return unused;
}

int main(void) {
    pthread_t thread;
    if (read(0, &turn, 1) != 1)
        return 1;
    int crashes = turn == 'c';
    pthread_create(&thread, 0, crashes ? crash_unless_recorded : add, 0);
    if (!crashes) {
        await_turn('b');
        shared -= 1;
        __atomic_store_n(&turn, 'a', __ATOMIC_RELAXED);
    }
    pthread_join(thread, 0);
}
