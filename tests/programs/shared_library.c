// One bug lies in a shared library and crashes the program; the other is the reverse.
//
// library: -DLIBRARY
// bug library: null-dereference ["cp", "cl"]
// bug program: null-dereference ["fl"]
// clean: ["pl"]
struct archive {
    const char *comment;
    int entries;
};

void archive_clear(struct archive *archive);
int archive_initial(const struct archive *archive);

#ifdef LIBRARY

void archive_clear(struct archive *archive) {
    archive->entries = 0;
    archive->comment = 0; // cause: library
}

int archive_initial(const struct archive *archive) {
    return archive->comment[0];
}

#else
#include "input.h"

SEPARATE void forget_comment(struct archive *archive) {
    archive->comment = NULL; // cause: program
}

int main(void) {
    struct archive archive = {"comment", 3};
    load_input();
    while (more_input()) {
        switch (read_byte()) {
        case 'c': archive_clear(&archive); break;
        case 'f': forget_comment(&archive); break;
        case 'l': putchar(archive_initial(&archive)); break;
        case 'p': putchar(archive.comment[1]); break;
        }
    }
}
#endif
