// Calls through bad pointers, which leave the program counter outside any module.
//
// bug removed: null-dereference ["re"]
// bug forged: wild-pointer ["fABCDe", "fPQRSe"]
// clean: ["e"]
#include "input.h"

typedef int handler(int);

struct button {
    int presses;
    handler *on_press;
};

static int count(int presses) {
    return presses + 1;
}

SEPARATE void remove_handler(struct button *button) {
    button->on_press = NULL; // cause: removed
}

SEPARATE void restore_handler(struct button *button) {
    button->on_press = (handler *)(uintptr_t)read_u32(); // cause: forged
}

SEPARATE void press(struct button *button) {
    button->presses = button->on_press(button->presses);
}

int main(void) {
    struct button button = {0, count};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'r')
            remove_handler(&button);
        else if (command == 'f')
            restore_handler(&button);
        else
            press(&button);
    }
}
