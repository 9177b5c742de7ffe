#include "fleet.h"

namespace {
struct Log {
  const char *entry;
  double fee;
} last_log{"moored", 1.5};
} // namespace

class fleet::Harbour {
public:
  std::map<int, Ship *> berths;
  unsigned depth = 9;
};

KEEP long fleet::dock(Ship &ship) {
  static Harbour harbour;
  harbour.berths[1] = &ship;
  ship.home = &harbour;
  last_log.fee += ship.hold.total<double>();
  auto charge = [&ship](long extra) KEEP { return toll(ship) + ship.drift(2) + extra; };
  return charge(ship.speed(4)) + 1;
}
