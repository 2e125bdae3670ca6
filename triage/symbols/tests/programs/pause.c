/* Holds a program at its fault so that a test can read it. Prints two lines of registers in DWARF's order, those at the
 * fault and those inside this handler, and waits for standard input to close. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

static void print_registers(const ucontext_t *context) {
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                                REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < 17; i++)
        printf("%llu ", (unsigned long long)context->uc_mcontext.gregs[order[i]]);
    printf("\n");
}

static void hold(int number, siginfo_t *info, void *fault) {
    static ucontext_t here;
    char byte;
    getcontext(&here);
    print_registers(fault);
    print_registers(&here);
    fflush(stdout);
    _exit(read(0, &byte, 1));
}

__attribute__((constructor)) static void install(void) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = hold, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}
