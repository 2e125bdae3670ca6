#include <stdlib.h>

volatile long sink;
void (*volatile callback)(void);

__attribute__((noinline)) void dive(long depth) {
    if (depth == 0)
        *(volatile int *)sink = 1;
    else
        dive(depth - 1);
    sink++;
}

__attribute__((noinline)) void jump(void) {
    callback();
    sink++;
}

__attribute__((noinline)) void check(int value) {
    if (value > 0) {
        sink = value;
        abort();
    }
    sink++;
}

int main(int argc, char **argv) {
#if defined DEPTH
    dive(DEPTH);
#elif defined JUMP
    jump();
#else
    check(argc);
#endif
    return sink;
}
