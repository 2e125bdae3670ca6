// A destructor lacks its test for null. Two clean-up paths reach it before the object is made: one bug.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// triage with: --clean
// bug index: null-dereference ["X1", "?", "A7", "A0abc"]
// clean: ["A1", "A1abc", "A1z!"]
#include "input.h"

struct index {
    size_t count;
    unsigned *offsets;
};

struct archive {
    char *name;
    struct index *index;
};

SEPARATE void free_index(struct index *index) { // cause: index
    free(index->offsets); // cause: index
    free(index);
}

SEPARATE void close_archive(struct archive *archive) {
    free(archive->name);
    free_index(archive->index); // cause: index
    free(archive);
}

SEPARATE int check_magic(struct archive *archive) {
    if (read_byte() == 'A')
        return 1;
    close_archive(archive);
    fputs("not an archive\n", stderr);
    return 0;
}

SEPARATE int check_version(struct archive *archive) {
    archive->name = strdup("archive");
    if (read_byte() == '1')
        return 1;
    close_archive(archive);
    fputs("unknown version\n", stderr);
    return 0;
}

int main(void) {
    struct archive *archive = calloc(1, sizeof *archive);
    load_input();
    if (!check_magic(archive) || !check_version(archive))
        return 0;
    archive->index = calloc(1, sizeof *archive->index);
    archive->index->offsets = calloc(input.size, sizeof(unsigned));
    close_archive(archive);
}
