/* Does what its input says: a word and a number. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;
static volatile long sink;
static char source[4096], destination[4096];
static sigjmp_buf recovery;

/* Asks for 1, 2, … `count` bytes. */
static void *allocate(void *count) {
  for (long size = 1; size <= (long)count; size++) {
    kept = malloc(size);
    free(kept);
  }
  return NULL;
}

static void touch(long pages) {
  char *start = mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(start, pages * 4096, MADV_NOHUGEPAGE);
  for (long page = 0; page < pages; page++) start[page * 4096] = 1;
}

static void recover(int signal) { siglongjmp(recovery, signal); }

static void obey(const char *order, size_t length) {
  static long earlier_inputs;
  long n = 0;
  for (size_t at = 0; at < length; at++)
    if (order[at] >= '0' && order[at] <= '9') n = 10 * n + order[at] - '0';
#define ON(word) if (length >= sizeof word - 1 && !strncmp(order, word, sizeof word - 1))
  ON("allocate") allocate((void *)n);
  ON("copy") for (long i = 0; i < n; i++) memcpy(destination, source, n);
  ON("measure") for (long i = 0; i < n; i++) sink = strlen(source);
  ON("spin") for (long i = 0; i < n; i++) sink++;
  ON("touch") touch(n);
  ON("remember") allocate((void *)++earlier_inputs);
  ON("gamble") {
    uint8_t count;
    if (getrandom(&count, 1, 0) == 1) allocate((void *)(long)count);
  }
  ON("thread") {
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, (void *)n);
    pthread_join(thread, NULL);
  }
  ON("fork") {
    if (fork() == 0) _exit(allocate((void *)n) != NULL);
    wait(NULL);
  }
  ON("fault") {
    allocate((void *)n);
    *(volatile int *)8 = 0;
  }
  ON("assert") {
    allocate((void *)n);
    assert(n < 0);
  }
  ON("overflow") {
    allocate((void *)n);
    ((volatile char *)(kept = malloc(8)))[8] = 0;
  }
  ON("recover") {
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1)) *(volatile int *)8 = 0;
    allocate((void *)n);
  }
  ON("exit") exit(n);
  ON("raise") raise(n);
  ON("hang") for (;;) pause();
  ON("churn") for (;;) allocate((void *)1);
  ON("hog") for (touch(n);;) pause();
  ON("linger") if (fork() == 0) for (;;) allocate((void *)1), usleep(100);
  ON("signal-group") kill(0, n);
  ON("attach") exit(shmat(n, NULL, SHM_RDONLY) == (void *)-1);
  ON("litter") {
    if (open("litter", O_CREAT | O_WRONLY | O_EXCL, 0600) < 0) exit(1);
    for (long i = 0; i < n; i++)
      if (mkstemp((char[]){"/tmp/rootward-litter-XXXXXX"}) < 0) exit(1);
  }
  ON("relink") if (unlink("input") || symlink("elsewhere", "input")) exit(1);
}

#if defined(HARNESS)
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  obey((const char *)data, size);
  return 0;
}
#elif defined(PERSISTENT)
__AFL_FUZZ_INIT();

int main(void) {
  /* Comes before the fork, and so is in no run's counts. */
  allocate((void *)7);
  __AFL_INIT();
  const char *order = (const char *)__AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000)) obey(order, __AFL_FUZZ_TESTCASE_LEN);
}
#else
int main(int argc, char **argv) {
  static char order[100];
  ssize_t length = read(argc > 1 ? open(argv[1], O_RDONLY) : 0, order, sizeof order);
  if (length < 0) return 2;
  obey(order, length);
}
#endif
