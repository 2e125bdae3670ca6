// Exits with the error number that `perf_event_open` gives for a null argument: EFAULT, unless denied.
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    return syscall(SYS_perf_event_open, 0, 0, -1, -1, 0) < 0 ? errno : 0;
}
