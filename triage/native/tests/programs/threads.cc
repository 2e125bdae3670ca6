// Three threads add their numbers to `sum` in turn. The last one then crashes.
#include "marks.h"
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <unistd.h>

volatile long sum, spins;
std::atomic<int> turn{1};
std::mutex mutex;
std::condition_variable changed;
const char *how;

static void take_turn(int number) {
  volatile double kept = number * 1.5;
  if (!strcmp(how, "lock")) {
    std::unique_lock<std::mutex> lock(mutex);
    changed.wait(lock, [&] { return turn == number; });
  }
  if (!strcmp(how, "spin"))
    while (turn != number) __builtin_ia32_pause();
  if (!strcmp(how, "count"))
    while (turn != number) spins = spins + 1;
  if (!strcmp(how, "yield"))
    while (turn != number) std::this_thread::yield();
  if (!strcmp(how, "sleep"))
    while (turn != number) usleep(1000);
  sum = sum + (long)(kept / 1.5);
  if (number == 3) CRASH();
  std::lock_guard<std::mutex> lock(mutex);
  turn++;
  changed.notify_all();
}

int main(int, char **argv) {
  TELL(sum), TELL(spins);
  how = argv[1];
  std::thread([] {}).join();
  std::thread third(take_turn, 3), second(take_turn, 2), first(take_turn, 1);
  first.join(), second.join(), third.join();
}
