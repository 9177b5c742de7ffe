// Aborts with the rarer kinds of value in scope.
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

struct Hull {
    int length = 30;
};
struct Sails : virtual Hull {
    short masts = 3;
};

volatile int three = 3;
thread_local long padding[3] = {1};

void sink(int count) {
    static thread_local int visits = 41;
    visits += padding[0];
    int depths[count];
    for (int i = 0; i < count; i++) depths[i] = i * 10;
    Sails sails;
    long double half = -2.5L, third = 1.0L / count;
    _Complex float turn = 1.5f;
    __imag__ turn = 2;
    void (*action)(int) = sink;
    short Sails::*part = &Sails::masts;
    std::string brief = "ahoy", lengthy(30, 'a');
    std::vector<short> crew = {3, 1, 4};
    std::string_view view("abcdef", 3);
    char packet[300] = "ab\0cd";
    enum { Read = 1, Write = 2, Run = 4 } rights = decltype(rights)(Read | Run);
    [&](int) { std::abort(); }(count);
}

int main() {
    sink(three);
}
