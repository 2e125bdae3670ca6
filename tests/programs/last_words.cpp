// The program says why it aborts, and the report must quote it.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug channels: abort|assertion ["M"]
// channels says: mixer: cannot mix 77 channels
// clean: ["\u0001", "\u0008"]
#include "input.h"
#include <string>

struct Log {
    const char *component;

    SEPARATE void fatal(const std::string &text) const {
        fprintf(stderr, "%s: %s\n", component, text.c_str());
        abort();
    }
};

SEPARATE void open_mixer(const Log &log) {
    unsigned channels = read_byte(); // cause: channels
    if (channels > 8) // cause: channels
        log.fatal("cannot mix " + std::to_string(channels) + " channels"); // cause: channels
    printf("%u channels\n", channels);
}

int main() {
    load_input();
    open_mixer(Log{"mixer"});
}
