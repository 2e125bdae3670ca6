/* A fuzzer that shares no code with Rootward and knows only docs/bridge.md.
 * Usage: client INSTANCE, an absolute path. It "fuzzes" three entries until its input ends. */
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { ENTRIES = 3 };

static struct {
    char magic[8];
    uint64_t version, run, executions, asked, vetoed, floor_turns, generation, reserved[8];
    struct { uint64_t turns, executions; } efforts[ENTRIES];
} report = {.magic = "RWREPORT", .version = 1};

static struct {
    char magic[8];
    uint64_t version, run, generation, unjudged;
    uint8_t table[ENTRIES];
} weights;

static int put(const char *path, const void *bytes, size_t size) {
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (write(file, bytes, size) != (ssize_t)size) exit(1);
    return file;
}

/* Returns the length of the table, or -1 if there are no weights to obey. */
static long read_weights(void) {
    struct stat status;
    int file = open(".rootward/weights", O_RDONLY);
    long size = read(file, &weights, sizeof weights);
    int is_fresh = fstat(file, &status) == 0 && labs(time(NULL) - status.st_mtime) < 5;
    close(file);
    if (!is_fresh || size < 40 || memcmp(weights.magic, "RWWEIGHT", 8)) return -1;
    return weights.version == 1 && weights.run == report.run ? size - 40 : -1;
}

static void announce(const char *instance) {
    if (chdir(getenv("ROOTWARD_BRIDGE"))) exit(1);
    FILE *file = fopen(".draft", "w");
    fprintf(file, "rootward-bridge=1%cinstance=%s%ccwd=/%cpid=%d%c", 0, instance, 0, 0, getpid(), 0);
    fprintf(file, "target=%s%cnovel=1%c", getenv("ROOTWARD_TARGET"), 0, 0);
    fprintf(file, "arg=bin/cat%carg=--x=y%carg=@@%c", 0, 0, 0);
    if (fclose(file) || rename(".draft", "client.fuzzer") || chdir(instance)) exit(1);
}

int main(int argc, char **argv) {
    if (argc != 2 || mkdir(argv[1], 0700) || chdir(argv[1])) return 1;
    if (mkdir("queue", 0700) || mkdir("crashes", 0700) || mkdir(".rootward", 0700)) return 1;
    close(put("queue/id:0", "a", 1));
    close(put("queue/id:1,src:0", "b", 1));
    close(put("queue/id:2,src:0,time:1500", "c", 1));
    report.run = (uint64_t)time(NULL) << 32 | getpid();
    int file = put(".rootward/draft", &report, sizeof report);
    if (flock(file, LOCK_EX) || rename(".rootward/draft", ".rootward/report")) return 1;
    close(put("crashes/id:0,src:2,time:2500", "!", 1));
    announce(argv[1]);

    struct pollfd input = {.fd = 0, .events = POLLIN};
    while (poll(&input, 1, 5) == 0) {
        long listed = read_weights();
        report.generation = listed < 0 ? 0 : weights.generation;
        for (int entry = 0; entry < ENTRIES; entry++) {
            int weight = listed < 0 ? 255 : entry < listed ? weights.table[entry] : (int)weights.unjudged;
            report.asked += listed >= 0;
            if (rand() % 255 >= weight) {
                report.vetoed++;
                continue;
            }
            report.executions += 10;
            report.efforts[entry].executions += 10;
            report.efforts[entry].turns++;
        }
        if (pwrite(file, &report, sizeof report, 0) < 0) return 1;
    }
    return 0;
}
