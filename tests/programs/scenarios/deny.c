// Usage: deny perf|container COMMAND...
//
// Runs a command without `perf_event_open`, as a stock Ubuntu does for ordinary users. A container's
// default filter also refuses to turn off address randomisation.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny(long call) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 &&
           syscall(call, 0, 0, -1, -1, 0) < 0 && errno == EPERM;
}

int main(int argc, char **argv) {
    if (argc > 2 && deny(SYS_perf_event_open) &&
        (strcmp(argv[1], "perf") == 0 || deny(SYS_personality)))
        execv(argv[2], argv + 2);
    perror("deny");
    return 1;
}
