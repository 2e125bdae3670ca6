// The cause lies in a library that is unloaded before the crash.
// builds: gcc-O0 gcc-asan clang-asan
// library: -DPLUGIN
// flags: -Wl,--as-needed
// bug cleared: null-dereference ["clear"]
// bug blanked: null-dereference ["blank"]
// clean: ["count"]
#include "input.h"
#include <dlfcn.h>
#include <unistd.h>

struct document {
    char *text;
    int visits;
};

#ifdef PLUGIN

void clear(struct document *document) {
    document->text = NULL; // cause: cleared
}

void blank(struct document *document) {
    document->visits = 7;
    document->text = NULL; // cause: blanked
}

void count(struct document *document) {
    document->visits++;
}

#else

int main(void) {
    char name[16] = "", text[8], path[4096] = "";
    struct document document = {text};
    fgets(name, sizeof name, stdin);
    readlink("/proc/self/exe", path, sizeof path - 32);
    strcpy(strrchr(path, '/'), "/libunloaded_library.so");
    void *plugin = dlopen(path, RTLD_NOW);
    void (*command)(struct document *) = dlsym(plugin, name);
    command(&document);
    dlclose(plugin);
    *(volatile char *)document.text = 0;
}

#endif
