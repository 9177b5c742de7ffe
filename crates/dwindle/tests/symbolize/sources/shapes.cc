#include "shapes.h"
namespace geometry {
long totals[8];
void give_up(long why) {
  totals[0] = why;
  __builtin_trap();
}
long discarded(long side) { return Box<long>{side, side}.area(); }
long measure(long width, long height) {
  Box<long> box{width, height};
  if (width < 0) give_up(box.area());
  auto add = [&](long index) __attribute__((noinline)) { totals[index & 7] += box.area(); };
  for (long index = 0; index < height; index++) add(index);
  return box.rim();
}
}
