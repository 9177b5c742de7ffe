// Both units inline these, so tools that share entries have something to share.
namespace geometry {
template <class Number> struct Box {
  Number width, height;
  __attribute__((always_inline)) Number area() const { return scaled(width) * height; }
  __attribute__((always_inline)) Number scaled(Number side) const {
    volatile Number unit = side;
    return unit * 3;
  }
  __attribute__((noinline)) Number rim() const { return 2 * (scaled(width) + height); }
};
extern long totals[8];
long measure(long width, long height);
[[noreturn]] __attribute__((cold)) void give_up(long why);
}
