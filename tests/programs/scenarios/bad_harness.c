// Does what libFuzzer itself objects to, or catches.
//
// bug cut: other ["c.."]
// bug wipe: other ["w.."]
// bug quit: abort ["q.."]
// bug deep: assertion ["z.."]
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = (char *)data;
    if (size < 3)
        return 0;
    if (text[0] == 'c')
        text[2] = 0; // cause: cut
    if (text[0] == 'w')
        memset(text + 1, 0, size - 1); // cause: wipe
    if (text[0] == 'q')
        exit(0); // cause: quit
    assert(text[0] != 'z'); // cause: deep
    return 0;
}
