// Gives compilers a reason to mangle most of what C++ can express.
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <string>
#include <tuple>
#include <variant>

namespace {
struct Hidden {
  operator bool() const && { return true; }
  template <class T> operator T *() volatile { return nullptr; }
  int field;
  int method(int) const noexcept { return 0; }
};
}
struct Base { virtual ~Base() {} virtual Base *clone() { return this; } };
struct Left : virtual Base { Left *clone() override { return this; } };
struct Both : Left { Both *clone() override { return this; } };
enum class Colour { red = -1 };
thread_local std::string per_thread;

void declarators(int (*)[3][4], void (*(*)(int))(char), int Hidden::*, int (Hidden::*)(int) const noexcept,
                 const char (&)[2], _Complex double, __int128, char16_t, decltype(nullptr), ...) {}
long double operator""_km(long double length) { return length; }
template <class A, class B> auto sums(A a, B b) -> decltype(a * (b + 1) > -a ? sizeof(A) : b << 2) { return 0; }
template <class T> auto calls(T *t) -> decltype(t->method(static_cast<int>(t[0].field)), T{1}) { return *t; }
template <class... T> auto packs(T &&...t) -> decltype((t + ...) + sizeof...(T)) { return 0; }
template <class... T> void nothing(int, T *..., int) {}
template <auto... values> int literals() { return 0; }
template <class T> int (*returns_function(T))(T) { return nullptr; }
template <class T> requires(sizeof(T) > 1) void constrained(T) {}

__attribute__((used)) int use(Hidden hidden) {
  static std::map<std::string, std::function<int(int)>> table;
  table["a"] = [](auto value) { return [=]<class T>(T more) { return value + more; }(1); };
  std::variant<int, std::tuple<char, std::unique_ptr<Base>>> either = std::tuple{'a', std::make_unique<Both>()};
  std::visit([](auto &&) {}, either);
  declarators(nullptr, nullptr, &Hidden::field, &Hidden::method, "a", 0, 0, 0, nullptr);
  calls(&hidden), returns_function(1.0), constrained(1), nothing<>(1, 2);
  return sums(1, 2u) + packs(1, 'c') + literals<1, -2l, 3ull, 'c', true, Colour::red, nullptr, &use>() +
         !static_cast<char *>(hidden) + bool(std::move(hidden)) + std::regex_match(per_thread, std::regex("a"));
}
