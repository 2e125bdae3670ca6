// One thread clears a pointer between another's check and use. No schedule is promised to repeat that,
// but the gaps are wide enough for every plain run to hit one, even on a single busy core.
//
// flags: -pthread
// bug race: null-dereference ["x"]
#include "../input.h"
#include <pthread.h>

enum { TURNS = 3000000 };

static int value;
static int *volatile shared = &value;

static void dawdle(void) {
    for (volatile int i = 0; i < 100; i++)
        continue;
}

static void *toggle(void *unused) {
    for (long i = 0; i < TURNS; i++) {
        shared = NULL; // cause: race
        dawdle();
        shared = &value;
        dawdle();
    }
    return unused;
}

int main(void) {
    pthread_t toggler;
    long total = 0;
    pthread_create(&toggler, NULL, toggle, NULL);
    for (long i = 0; i < TURNS; i++) {
        int is_set = shared != NULL;
        dawdle();
        if (is_set)
            total += *shared;
    }
    pthread_join(toggler, NULL);
    return total != 0;
}
