// Counts its runs in the file that it is given. The input has a letter for each, the last for all later
// ones: `c` crashes, `t` looks at the clock and crashes, a digit is an exit status.
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

char *volatile nothing;

int main(int argc, char **argv) {
    char plan[16];
    long size = read(0, plan, sizeof plan);
    int tally = open(argv[argc - 1], O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (size < 1 || write(tally, "x", 1) != 1)
        return 99;
    long run = lseek(tally, 0, SEEK_END);
    char action = plan[(run < size ? run : size) - 1];
    if (action == 't')
        time(0);
    if (action == 'c' || action == 't')
        *nothing = 1;
    return action - '0';
}
