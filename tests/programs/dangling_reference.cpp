// On a second thread, a vector grows under a reference to its element. That is one bug, whether the
// reference is then read through, written through or handed to the C library.
//
// flags: -pthread
// bug grown: use-after-free ["gr", "gw", "gl", "rggr"]
// clean: ["rwl"]
#include "input.h"
#include <thread>
#include <vector>

// The allocator keeps its list in a free block's first word, so `text` goes bad without ASan too.
struct Line {
    char *text;
    long number;
};

static char storage[] = "first line";

SEPARATE void append(std::vector<Line> &lines) {
    lines.push_back({storage, 2}); // cause: grown
    puts("appended");
}

SEPARATE void apply(const Line &line, unsigned command) {
    if (command == 'r')
        putchar(line.text[0]);
    else if (command == 'w')
        line.text[1] = 'w';
    else
        printf("%zu\n", strlen(line.text));
}

static void edit() {
    std::vector<Line> lines{{storage, 1}};
    const Line &first = lines.front();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == 'g')
            append(lines);
        else
            apply(first, command);
    }
}

int main() {
    load_input();
    std::thread editor(edit);
    editor.join();
}
