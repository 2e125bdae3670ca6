// Commits the fault that its argument names.
#include <exception>
#include <string>
#include <vector>

namespace shapes {
template <typename T> struct Error {};
struct Grid {
    std::vector<int> cells{1, 2};
    int operator()(int index, const char *) const { return cells.data()[index]; }
};
}

int main(int argc, char **argv) {
    std::string fault = argv[argc - 1];
    shapes::Grid grid;
    if (fault == "at") return grid.cells.at(7);
    if (fault == "index") return grid.cells[7];
    if (fault == "throw") throw shapes::Error<int>();
    if (fault == "terminate") std::terminate();
    if (fault == "mismatch") delete new int[4];
    if (fault == "method") return grid(2, "");
}
