// Each fault happens inside the standard library's code, and each cause lies outside it. Without
// optimisation, libstdc++ 15 and later check indexes themselves.
//
// bug checked: uncaught-exception ["aA", "az"]
// bug unchecked: out-of-bounds|assertion ["iABCD"]
// bug reset: null-dereference ["r"]
// clean: ["a\u0001", "k"]
#include "input.h"
#include <memory>
#include <string>
#include <vector>

struct Book {
    std::vector<long> pages{10, 20, 30};
    std::unique_ptr<std::string> title = std::make_unique<std::string>("title");
    size_t bookmark = 0, cursor = 0;
};

SEPARATE void edit(Book &book, unsigned command) {
    if (command == 'a')
        book.bookmark = read_byte(); // cause: checked
    else if (command == 'i')
        book.cursor = read_u32(); // cause: unchecked
    else if (command == 'r')
        book.title.reset(); // cause: reset
}

SEPARATE void print(const Book &book) {
    printf("%ld\n", book.pages.at(book.bookmark));
    printf("%ld\n", book.pages[book.cursor]);
    printf("%zu\n", book.title->size());
}

int main() {
    Book book;
    load_input();
    edit(book, read_byte());
    print(book);
}
