// Some milliseconds of ordinary work in libraries, then a crash.
#include "marks.h"
#include <algorithm>
#include <string>
#include <vector>

int main() {
  std::vector<std::string> words;
  for (int at = 0; at < 20000; at++) words.push_back(std::to_string(at * 7919 % 10007) + " is a longer word");
  std::sort(words.begin(), words.end());
  CRASH();
}
