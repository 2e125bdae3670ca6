struct vault;
struct vault *open_vault(void);

static inline __attribute__((always_inline)) void poke(volatile int *target, int value) { /* @poke */
    *target = value; /* @fault */
}
