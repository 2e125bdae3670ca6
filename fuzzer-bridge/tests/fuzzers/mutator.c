/* A user's custom mutator. Its one mutant crashes the target, and is named for it. */
#include <stddef.h>

static unsigned char mutant[] = "c00\xff";

void *afl_custom_init(void) { return mutant; }
void afl_custom_deinit(void) {}
const char *afl_custom_describe(void) { return "users-own"; }

size_t afl_custom_fuzz(void *state, unsigned char *input, size_t size, unsigned char **output) {
    (void)input, (void)size;
    *output = state;
    return 4;
}
