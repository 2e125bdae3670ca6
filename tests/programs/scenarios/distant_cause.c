// A null is handed between two variables many times before it is used, so following it takes a while.
//
// bug cleared: null-dereference ["x"]
#include "../input.h"

const char *front = "front", *back = "back";

int main(void) {
    front = NULL; // cause: cleared
    for (int i = 0; i < 100; i++) {
        back = front;
        front = back;
    }
    putchar(front[0]);
}
