#include <iostream>
#include <stdexcept>
#include <vector>

int main() {
    std::vector<int> cells(2);
    int first = std::cin.get();
    if (first == 't')
        throw std::runtime_error("refused"); // @throw
    return cells.at(first); // @at
}
