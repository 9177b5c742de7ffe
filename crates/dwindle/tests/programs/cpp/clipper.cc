#include "fleet.h"

namespace {
// harbour.cc has another type of this name.
struct Log {
  int knots;
} last_log{17};
} // namespace

namespace fleet {
int Ship::launched = 100;
long tonnage = 555;

Ship::Ship(const char *name) : name(name) { ++launched; }
Ship::~Ship() {}

struct Clipper : Ship {
  int masts = 3;
  Clipper() : Ship("Heron") {}
  KEEP long speed(int wind) const override {
    last_log.knots += wind;
    return drift(wind) + masts + toll(*this);
  }
};

Ship *make_clipper() {
  Ship *ship = new Clipper;
  ship->hold.load(6);
  return ship;
}

long never_called(Ship &ship) { return ship.drift(1) + ship.hold.total<char>(); }
} // namespace fleet
