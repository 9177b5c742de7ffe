// Each unit uses other members of these classes, so their copies differ.
#include <map>
#include <string>
#include <vector>

#define KEEP __attribute__((noinline))

extern "C" void checkpoint(long value);

namespace fleet {
inline namespace v2 {
enum class Fuel : signed char { sail = -1, coal = 3 };
}

template <class Item, int Capacity> struct Hold {
  static int built;
  static constexpr int capacity = Capacity;
  Item items[Capacity];
  int count = 0;

  Hold() : items() { ++built; }
  KEEP void load(const Item &item) {
    items[count++] = item;
    checkpoint(count);
  }
  template <class Sum> KEEP Sum total() const {
    Sum sum = 0;
    for (int index = 0; index < count; ++index) sum += items[index];
    checkpoint(static_cast<long>(sum));
    return sum;
  }
};
template <class Item, int Capacity> int Hold<Item, Capacity>::built = 10;

class Harbour;

class Ship {
public:
  struct Crew {
    short sailors, cooks;
  };
  static int launched;
  static const long heaviest = 70000;

  explicit Ship(const char *name);
  virtual ~Ship();
  virtual long speed(int wind) const = 0;
  __attribute__((always_inline)) long drift(int tide) const {
    long offset = tide * crew.sailors;
    checkpoint(offset);
    return offset;
  }

  std::string name;
  Crew crew{12, 1};
  Fuel fuel = Fuel::sail;
  Hold<int, 3> hold;
  Harbour *home = nullptr;
};

inline KEEP long toll(const Ship &ship) {
  static long collected = 5;
  collected += ship.crew.cooks;
  checkpoint(collected);
  return collected;
}

extern long tonnage;
Ship *make_clipper();
long dock(Ship &ship);
} // namespace fleet
