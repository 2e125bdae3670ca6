// One count is read in one place, and is sound for the input. Three users each miss a limit of their own.
//
// builds: gcc-asan clang-asan clang-lines-asan
// bug podium: out-of-bounds ["p4abcd", "s1ap7abcdefg"]
// bug initials: out-of-bounds ["i6abcdef", "p2abi9abcdefghi"]
// bug share: division-by-zero ["s0", "i2abs0"]
// clean: ["p3abc", "i5abcde", "s4abcd", "p0i0"]
#include "input.h"
#include <memory>

struct Team {
    unsigned count;
    unsigned char members[10];
};

SEPARATE bool read_team(Team &team) {
    team.count = read_byte() - '0';
    if (team.count > sizeof team.members)
        return false;
    for (unsigned i = 0; i < team.count; i++)
        team.members[i] = read_byte();
    return true;
}

SEPARATE void print_podium(const Team &team) {
    auto places = std::make_unique<long[]>(3); // cause: podium
    for (unsigned i = 0; i < team.count; i++) // cause: podium
        places[i] = team.members[i] - 'a'; // cause: podium
    printf("%ld\n", places[0]);
}

SEPARATE void print_initials(const Team &team) {
    auto initials = std::make_unique<char[]>(5); // cause: initials
    memcpy(initials.get(), team.members, team.count); // cause: initials
    fwrite(initials.get(), 1, 5, stdout);
}

SEPARATE void print_share(const Team &team) {
    printf("%u each\n", 1000 / team.count); // cause: share
}

int main() {
    Team team;
    load_input();
    for (unsigned command = read_byte(); read_team(team); command = read_byte()) {
        if (command == 'p')
            print_podium(team); // cause: podium
        else if (command == 'i')
            print_initials(team); // cause: initials
        else
            print_share(team); // cause: share
    }
}
