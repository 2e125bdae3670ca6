// `realloc` moves an array while a pointer into it is kept.
//
// bug moved: use-after-free ["gp", "gl"]
// clean: ["pl"]
#include "input.h"

struct stack {
    const char **slots;
    size_t capacity;
    const char **frame;
    char *name;
};

SEPARATE void grow(struct stack *stack) {
    size_t capacity = stack->capacity * 64;
    stack->slots = realloc(stack->slots, capacity * sizeof *stack->slots); // cause: moved
    stack->capacity = capacity;
}

SEPARATE void apply(struct stack *stack, unsigned command) {
    if (command == 'g')
        grow(stack);
    else if (command == 'p')
        putchar(stack->frame[0][0]);
    else if (command == 'l')
        printf("%zu\n", strlen(*stack->frame));
}

struct stack stack;

int main(void) {
    stack.capacity = 4;
    stack.slots = malloc(stack.capacity * sizeof *stack.slots);
    stack.name = strdup("stops the array from growing in place");
    stack.frame = stack.slots;
    stack.frame[0] = "main";
    load_input();
    while (more_input())
        apply(&stack, read_byte());
}
