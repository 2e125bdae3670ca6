// The cause lies in a library that is loaded while the program runs.
//
// library: -DLIBRARY
// flags: -Wl,--as-needed
// bug cleared: null-dereference ["x"]
#ifdef LIBRARY

static void set(const char **name, const char *value) {
    *name = value;
}

void forget(const char **name) {
    set(name, 0); // cause: cleared
}

#else

#include <dlfcn.h>

int main(void) {
    const char *name = "name";
    void (*forget)(const char **) = dlsym(dlopen("liblate_library.so", RTLD_NOW), "forget");
    forget(&name);
    return name[0];
}

#endif
