// Two checks throw one type of exception, and nothing catches it. An earlier throw is caught.
//
// bug channels: uncaught-exception ["9A", "7A"]
// bug mode: uncaught-exception ["1z", "2y"]
// clean: ["2A"]
#include "input.h"
#include <stdexcept>

namespace audio {

struct Header {
    unsigned channels = 0, mode = 0;
    void read();
    void validate() const;
};

SEPARATE void Header::read() {
    channels = read_byte(); // cause: channels
    mode = read_byte();     // cause: mode
}

SEPARATE void Header::validate() const {
    if (channels > '2')
        throw std::runtime_error("too many channels");
    if (mode > 'Z')
        throw std::runtime_error("unknown mode");
}

} // namespace audio

int main() {
    try {
        audio::Header{'9', 0}.validate();
    } catch (const std::runtime_error &error) {
        puts(error.what());
    }
    audio::Header header;
    load_input();
    header.read();
    header.validate();
}
