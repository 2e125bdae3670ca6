/* A fork server that speaks the protocol of AFL++ 4.20c, with a map of 20 MB.
   Each byte of the input takes one edge at the map's far end. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUESTS = 198, ANSWERS, VERSION = 0x41464c01, MAP_SIZE = 20000000 };

static void say(uint32_t word) {
  if (write(ANSWERS, &word, 4) != 4) exit(1);
}

static uint32_t hear(void) {
  uint32_t word;
  if (read(REQUESTS, &word, 4) != 4) exit(1);
  return word;
}

int main(void) {
  if (!getenv("__AFL_SHM_ID") || getenv("NEVER_SERVE")) return 0;
  uint8_t *map = shmat(atoi(getenv("__AFL_SHM_ID")), NULL, 0);
  uint32_t *input = shmat(atoi(getenv("__AFL_SHM_FUZZ_ID")), NULL, 0);
  say(VERSION);
  if (hear() != ~(uint32_t)VERSION) return 1;
  say(0x803); /* A map's size, shared input, and a dictionary of four bytes. */
  say(MAP_SIZE);
  say(4);
  say(0);
  say(VERSION);
  /* It dies of old age, after its third child. */
  for (int children = 0; children < 3; children++) {
    hear();
    int status, child = fork();
    if (child == 0) {
      for (uint32_t at = 0; at < *input; at++) map[MAP_SIZE - 256 + ((uint8_t *)&input[1])[at]]++;
      _exit(0);
    }
    say(child);
    waitpid(child, &status, 0);
    say(status);
  }
}
