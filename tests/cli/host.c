/* Crashes if the first byte of its input is one that its plugin or a data file picks. */
#ifdef PICKS

int picks(int byte) {
    return byte == PICKS;
}

#else

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *beside(const char *name) {
    static char self[4096], path[8192];
    self[readlink("/proc/self/exe", self, sizeof self - 1)] = 0;
    sprintf(path, "%s/%s", dirname(self), name);
    return path;
}

static int first_byte(const char *name) {
    FILE *file = fopen(beside(name), "r");
    return file ? fgetc(file) : EOF;
}

int main(void) {
    int byte = getchar();
    void *plugin = dlopen(getenv("FIXED") ? PLUGIN : beside("plugins/pick.so"), RTLD_NOW);
    if (!plugin)
        return 1;
    int (*picks)(int) = dlsym(plugin, "picks");
    if (picks(byte) || byte == first_byte("../share/table") || byte == first_byte("optional"))
        abort();
    if (byte == 'l' && byte == first_byte("late"))
        abort();
    return VERSION;
}

#endif
