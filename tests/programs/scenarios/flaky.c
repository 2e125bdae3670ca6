// Looks at the clock, and crashes from its third run on. It counts runs in the file that it is given.
//
// bug third: null-dereference ["x"]
#include "../input.h"
#include <fcntl.h>
#include <time.h>

const char *greeting = "hello";

int main(int argc, char **argv) {
    int tally = open(argv[argc - 1], O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (time(NULL) < 0 || write(tally, "x", 1) != 1)
        return 1;
    if (lseek(tally, 0, SEEK_END) >= 3)
        greeting = NULL;
    putchar(greeting[0]);
}
