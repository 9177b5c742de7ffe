#include "stack.h"

namespace store {
int Counter::made;

long fill(Stack<long, 8> &stack, int count) {
    for (int item = 0; item < count; item++) stack.push(item * Counter::made++);
    long sum = 0;
    stack.each([&](long item) { sum += item; });
    return sum;
}
}
