// UBSan's checks trap, and print nothing.
//
// bug product: undefined-behavior ["mz"]
// bug index: undefined-behavior ["iz"]
#include "../input.h"

static int table[4];

int main(void) {
    load_input();
    int command = read_byte(), number = read_byte();
    if (command == 'm')
        return number * 0x7000000;
    return table[number];
}
