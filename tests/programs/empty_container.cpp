// An element is taken from a vector that nothing was put in. Its null pointer was set, by its constructor.
//
// builds: gcc-O0 gcc-O2 clang-lines-asan
// bug winner: null-dereference|assertion ["?", "-x-y?"]
// winner never says: never set
// winner never says: before it is set
// clean: ["+a?", "-x+b+c?"]
#include "input.h"
#include <vector>

struct Auction {
    std::vector<unsigned> bids;
    unsigned refused = 0;
};

SEPARATE void take_bid(Auction &auction, bool is_valid, unsigned amount) {
    if (is_valid)
        auction.bids.push_back(amount);
    else
        auction.refused++;
}

SEPARATE void announce(const Auction &auction) {
    unsigned opening = auction.bids[0]; // cause: winner
    printf("opened at %u, with %u refused\n", opening, auction.refused);
}

int main() {
    Auction auction;
    load_input();
    while (more_input()) {
        unsigned command = read_byte();
        if (command == '?')
            announce(auction); // cause: winner
        else
            take_bid(auction, command == '+', read_byte());
    }
}
