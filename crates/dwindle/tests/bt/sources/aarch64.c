// Needs no C library. Its first fault runs a handler, and its second one ends it.
#define APART __attribute__((noinline))

int *volatile nowhere = (int *)16;
volatile int seven = 7;

APART void handler(int number) {
    *nowhere = number;
}

APART int leaf(int amount) {
    return *nowhere + amount;
}

APART int middle(int kept) {
    return leaf(kept + 1) * kept;
}

int main(void) {
    long action[4] = {(long)handler};
    // rt_sigaction(SIGSEGV, action, 0, 8)
    __asm__ volatile("mov x1, %0; mov x0, 11; mov x2, 0; mov x3, 8; mov x8, 134; svc 0"
                     : : "r"(action) : "x0", "x1", "x2", "x3", "x8", "memory");
    return middle(seven) + 1;
}
