// A field that was never set holds what the block's last owner left there, which is not the cause.
//
// bug parent: wild-pointer|uninitialized-value ["Ap", "Zp", "Bd"]
// clean: ["Asp"]
#include "input.h"

struct node {
    long id, weight;
    struct node *parent;
    long depth;
};

SEPARATE void print_banner(unsigned letter) {
    char *banner = malloc(sizeof(struct node));
    memset(banner, letter, sizeof(struct node));
    fwrite(banner, 1, sizeof(struct node), stderr);
    free(banner);
}

SEPARATE struct node *new_node(long id) {
    struct node *node = malloc(sizeof *node); // cause: parent
    node->id = id;
    node->weight = 1;
    node->depth = 0;
    return node;
}

SEPARATE void apply(struct node *node, unsigned command) {
    if (command == 's')
        node->parent = node;
    else if (command == 'p')
        printf("%ld\n", node->parent->id);
    else if (command == 'd')
        node->depth = node->parent->depth + 1;
}

int main(void) {
    load_input();
    print_banner(read_byte());
    struct node *node = new_node(1);
    while (more_input())
        apply(node, read_byte());
    free(node);
}
