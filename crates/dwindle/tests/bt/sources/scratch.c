// GCC keeps `cargo` in a scratch register, since it sees that `inner` leaves that alone. clang says that
// `spent` is in one up to the end of the call, although `inner` overwrites it.
int *volatile nowhere = (int *)16;
volatile int seven = 7;

static __attribute__((noinline)) int inner(int spent) {
    seven = spent;
    __asm__ volatile("xor %%edi, %%edi" : : : "edi", "memory");
    return *nowhere;
}

__attribute__((noinline)) int outer(int berth) {
    int cargo = seven * 6, spent = seven + berth;
    berth = cargo;
    return inner(spent) * berth;
}

int main(void) {
    return outer(2) + 1;
}
