#include "stock.h"
#include <cstdio>

__attribute__((noinline)) static int forbidden(int n) { return n + 1; }
__attribute__((always_inline)) inline int demanded(int n) { return std::printf("%d %d\n", n, n / 7); }
static int recursive(int n) { return n < 2 ? n : recursive(n - 1) + recursive(n - 2); }

int main(int count, char **) {
  int total = 0;
  for (const Item &item : restock(count + 4))
    total += weigh(item);
  demanded(forbidden(total));
  demanded(recursive(count + 9));
}
