#include <string>
#include <vector>

struct Item {
  std::string name;
  int count;
};

inline int weigh(const Item &item) {
  int weight = 0;
  for (char letter : item.name)
    weight = weight * 31 + letter * item.count;
  return weight % 1000;
}

std::vector<Item> restock(int kinds);
