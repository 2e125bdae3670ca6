// The line that reads the byte sets another number, so the suggested check must not take its name.
// The driver has room for two bytes, and a longer input is still the same bug.
//
// builds: gcc-O0 clang-O0
// bug narrow: division-by-zero ["\u00f0a", "\u00f1ab", "\u00c0abcdefgh"]
// narrow says: refuse the input if what this line reads is above 191
// clean: ["aa"]
#include "input.h"

SEPARATE int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    if (size < 2)
        return 0;
    int columns = (255 - data[0]) >> 6; // cause: narrow
    return 1000 / columns == 7;
}

int main(void) {
    unsigned char data[2];
    return LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, stdin));
}
