struct vault {
    long serial;
    char *key;
};

struct vault *open_vault(void) {
    static struct vault only = {7, 0}; /* @only */
    return &only;
}
