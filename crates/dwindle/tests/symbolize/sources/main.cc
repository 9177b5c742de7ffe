#include "shapes.h"
static volatile int rounds = 2;
int main(int count, char **) {
  volatile char buffer[24];
  geometry::Box<long> box{count, 4};
  for (int round = 0; round < rounds; round++) buffer[round] = geometry::measure(box.area(), 3);
  return buffer[0] + box.rim() == 0;
}
