#include "stack.h"

namespace {
enum class Mode : char { Quiet, Loud };
volatile Mode mode;
}

using store::fill;

int main(int count, char **) {
    store::Stack<long, 8> stack;
    stack.push(count);
    long largest = fill(stack, count);
    stack.each([&](long item) { largest = item > largest ? item : largest + 1; });
    return mode == Mode::Loud ? stack.total() : largest;
}
