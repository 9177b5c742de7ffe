#include "stock.h"

static std::string label(int kind) { return "item " + std::to_string(kind); }

std::vector<Item> restock(int kinds) {
  std::vector<Item> items;
  for (int kind = 0; kind < kinds; kind++)
    items.push_back({label(kind), kind + 1});
  items.insert(items.begin(), {label(-1), weigh(items.back())});
  return items;
}
