#include <string>

namespace geo {
struct Empty {};
struct Named {
    virtual ~Named() {}
    int id = 5;
};
struct Sized {
    volatile int *cells = nullptr;
};
class Grid : public Empty, public Named, public Sized {
  public:
    static int count;
    int fill(const int &value);
    long rows = 3;
};
int Grid::count = 1;

static inline __attribute__((always_inline)) void store(volatile int *cell, int value) { *cell = value; } // @fault

__attribute__((noinline)) int Grid::fill(const int &value) { // @fill
    store(cells, value);
    return *cells + rows + value;
}
} // namespace geo

void (*volatile may_throw)() = [] {};

namespace {
template <typename T> __attribute__((noinline)) int run(T seed) {
    std::string text(40 + seed, 'x');
    geo::Grid grid;
    may_throw();
    int (geo::Grid::*volatile fill)(const int &) = &geo::Grid::fill;
    return (grid.*fill)(seed) + text[seed]; // @call
}
} // namespace

int main(int argc, char **) { return run(argc) + 1; }
