// One thread clears a pointer, and another uses it after the first has ended.
//
// bug cleared: null-dereference ["x"]
// flags: -pthread
#include "../input.h"
#include <pthread.h>

const char *name = "name";

void *clear(void *unused) {
    name = NULL; // cause: cleared
    return unused;
}

void *use(void *unused) {
    putchar(name[0]);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, clear, NULL);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, use, NULL);
    pthread_join(thread, NULL);
}
