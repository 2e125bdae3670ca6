// Two cycles of calls are two bugs, wherever in each the stack ends. A digit shifts that end.
//
// bug brackets: stack-exhaustion ["0(", "1(", "2(", "3(", "5("]
// bug macro: stack-exhaustion ["0$", "1$"]
// clean: ["0x"]
#include "input.h"

void expression(const char *text), term(const char *text), factor(const char *text);
void expand(const char *text), substitute(const char *text);

SEPARATE void expression(const char *text) {
    term(text); // cause: brackets
    puts("expression");
}

SEPARATE void term(const char *text) {
    factor(text);
    puts("term");
}

SEPARATE void factor(const char *text) {
    if (*text == '(')
        expression(text);
    puts("factor");
}

SEPARATE void expand(const char *text) {
    if (*text == '$')
        substitute(text); // cause: macro
    puts("expanded");
}

SEPARATE void substitute(const char *text) {
    expand(text);
    puts("substituted");
}

int main(void) {
    load_input();
    char text[16 * (read_byte() % 8) + 1];
    text[0] = read_byte();
    expand(text);
    expression(text);
}
