// A bad pointer is loaded a million times between its birth and its use.
//
// bug wild: wild-pointer ["x"]
#include "../input.h"

const char *name = "name";

int main(void) {
    name = (const char *)((long)getchar() << 40); // cause: wild
    int count = 0;
    for (int turn = 0; turn < 1000000; turn++)
        count += name != NULL;
    return name[count % 2];
}
