// One thread clears a pointer between another's check and use. No schedule is promised to repeat that.
//
// flags: -pthread
// bug race: null-dereference ["x"]
#include "../input.h"
#include <pthread.h>

enum { TURNS = 400000000 };

static int value;
static int *volatile shared = &value;

static void *toggle(void *unused) {
    for (long i = 0; i < TURNS; i++) {
        shared = NULL; // cause: race
        shared = &value;
    }
    return unused;
}

int main(void) {
    pthread_t toggler;
    long total = 0;
    pthread_create(&toggler, NULL, toggle, NULL);
    for (long i = 0; i < TURNS; i++)
        if (shared)
            total += *shared;
    pthread_join(toggler, NULL);
    return total != 0;
}
