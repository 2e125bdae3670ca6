// A null travels through a getter's result, two arguments and a global before it is used.
//
// bug detached: null-dereference ["dp", "dg"]
// clean: ["p", "g"]
#include "input.h"

struct style {
    int weight;
};

struct paragraph {
    struct style *style;
};

struct style *remembered;

SEPARATE void detach(struct paragraph *paragraph) {
    paragraph->style = NULL; // cause: detached
}

SEPARATE struct style *style_of(const struct paragraph *paragraph) {
    return paragraph->style;
}

SEPARATE int weigh(int scale, const struct style *style) {
    return scale * style->weight;
}

SEPARATE void print_weight(const struct style *style) {
    printf("%d\n", weigh(2, style));
}

int main(void) {
    struct style bold = {700};
    struct paragraph paragraph = {&bold};
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'd')
            detach(&paragraph);
        remembered = style_of(&paragraph);
        if (command == 'p')
            print_weight(style_of(&paragraph));
        if (command == 'g')
            print_weight(remembered);
    }
}
