/* Commits the fault that its argument names, or under libFuzzer the one that its input names. */
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int table[4], shared;
char *volatile kept;

char *make(size_t size) { return malloc(size); }
void release(void *block) { free(block); }
int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }
void *bump(void *unused) { shared++; return unused; }
void escape(void) { char local[8]; kept = local; }
void smash(int size) { char local[8]; memset(local, 'A', size); shared = atoi(local); }

int commit(const char *fault) {
    volatile int four = 4, zero = 0, most = INT_MAX;
    int local[4] = {0};
    char *block = make(16);
    pthread_t thread;
#define ON(name) if (!strcmp(fault, name))
    ON("heap-overflow") block[four * 4] = 1;
    ON("heap-underflow") zero = block[-four];
    ON("straddle") { block = make(12); zero = *(long *)(block + 8); }
    ON("memcpy") memcpy(block, fault - 8, four * 5);
    ON("overlap") memcpy(block, block + 2, four);
    ON("negative-size") memset(block, 0, -four);
    ON("stack-overflow") local[four] = 1;
    ON("global-overflow") zero = table[four];
    ON("use-after-free") { release(block); return block[four]; }
    ON("double-free") release(block);
    ON("bad-free") release(block + four);
    ON("use-after-scope") { { char inner[8]; kept = inner; } *kept = 1; }
    ON("use-after-return") { escape(); *kept = 1; }
    ON("null") *(int *)(long)(four * 4) = 1;
    ON("wild") zero = *(int *)(0x4141414141414141 + zero);
    ON("call") ((void (*)(void))(long)zero)();
    ON("divide") zero = four / zero;
    ON("recursion") recurse(0);
    ON("too-big") kept = make((size_t)1 << 46);
    ON("big") kept = make((size_t)3 << 30);
    ON("leak") for (int i = 0; i < 4; i++) *(char **)make(24) = make(100);
    ON("signed-overflow") { most += four; most <<= four * 10; }
    ON("uninitialized") if (block[four]) puts("set");
    ON("uninitialized-local") { int unset[2]; kept = (char *)unset; if (*kept) puts("set"); }
    ON("race") { pthread_create(&thread, 0, bump, 0); bump(0); pthread_join(thread, 0); }
    ON("assert") assert(four < 4 && "four: too big");
    ON("smash") smash(four * 10);
    ON("top-size") { memset(block, 0xff, four * 8); kept = make(100000); }
    ON("hang") while (four) {}
    release(block);
    return local[0];
}

#ifdef FUZZER
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    char fault[32] = {0};
    memcpy(fault, data, size < 31 ? size : 31);
    if (!strcmp(fault, "exit")) exit(3);
    commit(fault);
    return 0;
}
#else
int main(int argc, char **argv) { return commit(argv[argc - 1]); }
#endif
