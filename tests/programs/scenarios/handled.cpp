// Its own handlers turn every crash into an exit. It looks at the clock, so its runs are repeated.
//
// bug null: null-dereference ["n"]
// bug thrown: uncaught-exception ["t"]
#include "../input.h"
#include <csignal>
#include <ctime>
#include <exception>

const char *name = "name";

int main() {
    signal(SIGSEGV, [](int) { _exit(3); });
    std::set_terminate([] { _exit(4); });
    load_input();
    int command = time(nullptr) > 0 ? read_byte() : 0;
    if (command == 'n')
        name = nullptr; // cause: null
    if (command == 't')
        throw 7; // cause: thrown
    return name[0] == 0;
}
