// A freed block gets a new owner, whose writes spoil it. The release is the cause, not those writes.
//
// bug closed: use-after-free ["cnAt", "cnZt"]
// clean: ["nAt"]
#include "input.h"

struct tab {
    long id, scroll;
    const char *title;
};

struct window {
    struct tab *active;
    int tabs;
    char *note;
};

SEPARATE void close_tab(struct window *window) {
    free(window->active); // cause: closed
    window->tabs--;
}

SEPARATE void add_note(struct window *window, unsigned letter) {
    window->note = malloc(sizeof(struct tab));
    memset(window->note, letter, sizeof(struct tab));
}

SEPARATE void print_title(const struct window *window) {
    putchar(window->active->title[0]);
}

struct window window;

int main(void) {
    window.active = malloc(sizeof(struct tab));
    *window.active = (struct tab){1, 0, "home"};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'c')
            close_tab(&window);
        else if (command == 'n')
            add_note(&window, read_byte());
        else
            print_title(&window);
    }
}
