/* Usage: probe ACTION OBJECT. Exits with 0 if the action worked, and with 1 if not. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int reach_loopback(int type, const char *port) {
    struct sockaddr_in to = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type, 0);
    return connect(fd, (struct sockaddr *)&to, sizeof to) || write(fd, "x", 1) != 1;
}

static int reach_unix(const char *path) {
    struct sockaddr_un to = {AF_UNIX};
    strncpy(to.sun_path, path, sizeof to.sun_path - 1);
    return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&to, sizeof to);
}

static int use_tmpfile(void) {
    FILE *file = tmpfile();
    return !file || fputc('x', file) != 'x' || fseek(file, 0, SEEK_SET) || fgetc(file) != 'x';
}

/* Writes the file through its descriptor and reads it by its name, as fuzz harnesses do. */
static int use_mkstemp(char *name) {
    if (write(mkstemp(name), "x", 1) != 1)
        return 1;
    fputs(name, stdout);
    FILE *file = fopen(name, "r");
    return !file || fgetc(file) != 'x';
}

/* As rr opens it. */
static int open_memory(const char *entry) {
    return openat(open(entry, O_PATH), "mem", O_RDWR | O_CLOEXEC) < 0;
}

static int open_what_it_names(const char *file) {
    char path[4096] = "";
    return read(open(file, O_RDONLY), path, sizeof path - 1) <= 0 ||
           (open(path, O_RDONLY) < 0 && open(path, O_RDONLY | O_DIRECTORY) < 0);
}

/* Greets its first client. A second client must be refused. */
static int serve(void) {
    struct sockaddr_in any = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(fd, (struct sockaddr *)&any, sizeof any) || listen(fd, 1))
        return 1;
    int client = accept(fd, NULL, NULL);
    return accept(fd, NULL, NULL) >= 0 || write(client, "only you", 8) != 8;
}

static int fails(const char *action, char *object) {
    struct rlimit no_core = {0, 0};
#define ON(name, result) if (!strcmp(action, name)) return result
    ON("read", open(object, O_RDONLY) < 0);
    ON("list", open(object, O_RDONLY | O_DIRECTORY) < 0);
    ON("serve", serve());
    ON("follow", open_what_it_names(object));
    ON("write", write(open(object, O_WRONLY), "x", 1) != 1);
    ON("create", open(object, O_WRONLY | O_CREAT | O_EXCL, 0600) < 0);
    ON("truncate", truncate(object, 0));
    ON("remove", unlink(object));
    ON("chmod", chmod(object, 0));
    ON("tcp", reach_loopback(SOCK_STREAM, object));
    ON("udp", reach_loopback(SOCK_DGRAM, object));
    ON("unix", reach_unix(object));
    ON("signal", kill(atoi(object), SIGTERM));
    ON("limit", prlimit(atoi(object), RLIMIT_CORE, &no_core, NULL));
    ON("memory", open_memory(object));
    ON("tmpfile", use_tmpfile());
    ON("mkstemp", use_mkstemp(object));
    ON("pause", pause());
    abort();
}

int main(int argc, char **argv) {
    return argc >= 3 ? !!fails(argv[1], argv[2]) : 2;
}
