// Two threads wait in one place. The main one faults below a signal handler and an inlined call.
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define KEEP(object) __asm__ volatile("" : : "r"(&(object)) : "memory")

enum tide { EBB = -1, SLACK, FLOOD };
struct berth {
    int number;
    unsigned deep : 1;
    int slope : 5;
    char label[8];
    short corners[2][2];
    enum tide tide;
};

int *volatile nowhere = (int *)16;
volatile int seven = 7;
static pthread_barrier_t started;

static inline __attribute__((always_inline)) void store(int amount) {
    seven = 7; // gdb hides an inlined call that is at its first instruction.
    *nowhere = amount;
}

APART int fault(int amount, double ratio) {
    store(amount + 1);
    return amount * ratio;
}

APART void handler(int number) {
    KEEP(number); // Or clang leaves it in a scratch register, which we do not read in a caller.
    seven = fault(number, seven / 2.0) + number;
}

APART int moor(const char *ship, enum tide tide, bool is_late, long fee) {
    struct berth berth = {seven, 1, -3, "north", {{1, 2}, {3, 4}}, FLOOD};
    static int visits = 41;
    char initial = ship[0];
    visits += seven - 6;
    KEEP(berth);
    for (int turn = 0; turn < seven; turn++) {
        float depth = turn + 0.25f;
        KEEP(depth);
        if (turn == 2) raise(SIGUSR1);
    }
    return initial + tide + is_late + fee + visits + ship[1];
}

// Optimized, it jumps to `moor` and leaves no frame, and `fee` is known only from its caller.
APART int approach(const char *ship, long fee) {
    return moor(ship, seven - 8, seven, fee * 2);
}

APART void *idle(void *unused) {
    pthread_barrier_wait(&started);
    for (;;) pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&started, 0, 3);
    pthread_create(&thread, 0, idle, 0);
    pthread_create(&thread, 0, idle, 0);
    pthread_barrier_wait(&started);
    usleep(100000);
    signal(SIGUSR1, handler);
    long fee = seven * -1000L;
    return approach(strdup("Marie\033[2J"), fee) + fee;
}
