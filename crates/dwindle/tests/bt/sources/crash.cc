// Aborts in a method, below a template and a function that is local to this unit.
#include <cstdlib>
#include <string>
#include <vector>

#define APART __attribute__((noinline))
#define KEEP(object) __asm__ volatile("" : : "r"(&(object)) : "memory")

volatile int seven = 7;

namespace port {
enum class Flag : unsigned char { Red = 1, Blue = 200 };
struct Hull {
    int length = 30;
};
struct Ship : Hull {
    static int count;
    Flag flag = Flag::Blue;
    APART int sink(const int &depth, Flag seen) const {
        if (depth == seven) std::abort();
        return depth + length + int(seen);
    }
};
}

static APART int sail(port::Ship &ship, unsigned long miles) {
    std::string name = "a name too long to be stored inline";
    std::vector<int> crew = {3, 1, 4};
    int depth = seven;
    KEEP(name);
    KEEP(crew);
    return ship.sink(depth, ship.flag) + miles;
}

int main() {
    port::Ship ship;
    KEEP(ship);
    return sail(ship, seven * 3ul) + 1;
}
