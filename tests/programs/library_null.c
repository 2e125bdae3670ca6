// Calls that the analysis knows nothing about return null, and the results go unchecked.
//
// builds: gcc-O0 clang-O2
// bug stream: null-dereference ["f", "fa"]
// bug variable: null-dereference ["e", "eb"]
// stream says: fopen
// clean: ["x"]
#include "input.h"

int main(void) {
    load_input();
    const char *name = (const char *)input.bytes;
    if (name[0] == 'f') {
        FILE *stream = fopen(name, "r"); // cause: stream
        puts("opened");
        return fgetc(stream) == 0;
    }
    if (name[0] == 'e') {
        const char *value = getenv(name); // cause: variable
        puts("found");
        return value[0] == 0;
    }
}
