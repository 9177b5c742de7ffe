#include "fleet.h"

#include <cstdio>
#include <cstdlib>

using namespace fleet;
namespace navy = fleet;

static long *scribble;

// Debuggers stop here. Under valgrind, it reads past the end of a block.
KEEP void checkpoint(long value) { __asm__ volatile("" : : "r"(value), "r"(*(volatile long *)scribble) : "memory"); }

int main(int count, char **) {
  scribble = static_cast<long *>(std::malloc(sizeof(long))) + (count > 1);
  std::vector<Ship *> ships{make_clipper()};
  Ship &ship = *ships[0];
  ship.hold.load(8);
  long fare = ship.drift(3) + dock(ship) + ship.hold.total<long>() + toll(ship);
  std::printf("fare %ld\n", fare + navy::tonnage + Ship::launched + Hold<int, 3>::built);
}
