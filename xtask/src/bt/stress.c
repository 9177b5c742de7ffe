// A process of the shape that its arguments name: threads, frames, gigabytes or watch, and a number.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static atomic_long longest_gap;

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Notes how much too long a sleep of a millisecond has ever taken.
static void *watch(void *unused) {
    struct sched_param first = {1};
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &first);
    for (long before = microseconds(), now;; before = now) {
        usleep(1000);
        now = microseconds();
        long gap = now - before - 1000, known = longest_gap;
        while (gap > known && !atomic_compare_exchange_weak(&longest_gap, &known, gap)) {}
    }
    return unused;
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

// Each SIGUSR1 prints the longest gap since the one before.
static int dive(int depth, const char *from_heap, sigset_t *signals) {
    if (depth > 0) return dive(depth - 1, from_heap, signals) + 1;
    for (int number; !sigwait(signals, &number);) {
        dprintf(1, "%ld\n", atomic_exchange(&longest_gap, 0));
    }
    return 0;
}

int main(int count, char **words) {
    int size = atoi(words[2]), is_deep = !strcmp(words[1], "frames");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, 0);
    if (!strcmp(words[1], "gigabytes")) {
        // The kernel leaves holes in the core for pages that were never touched.
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        char *heap = mmap(0, size * 1000000000L, PROT_READ | PROT_WRITE, flags, -1, 0);
        for (long at = 0; at < size * 1000000000L; at += 100000) heap[at] = 1;
        abort();
    }
    for (int i = 1; i < size && !is_deep; i++) {
        pthread_t thread;
        pthread_create(&thread, 0, strcmp(words[1], "watch") ? idle : watch, 0);
    }
    return dive(is_deep ? size : 0, strdup("a string"), &signals);
}
