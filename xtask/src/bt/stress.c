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

#define NAP 1000

static atomic_long longest_gap;
static atomic_int is_asked;

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void ask(int number) {
    is_asked = 1;
}

// Notes how much too long a nap has taken. Each SIGUSR1 prints the most since the one before.
static void *watch(void *unused) {
    struct sched_param first = {1};
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &first);
    for (long before = microseconds(), now;; before = now) {
        usleep(NAP);
        now = microseconds();
        long gap = now - before - NAP, known = longest_gap;
        while (gap > known && !atomic_compare_exchange_weak(&longest_gap, &known, gap)) {}
        if (atomic_exchange(&is_asked, 0)) dprintf(1, "%ld\n", atomic_exchange(&longest_gap, 0));
    }
    return unused;
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

static int dive(int depth, const char *from_heap, void *(*work)(void *)) {
    return depth > 0 ? dive(depth - 1, from_heap, work) + 1 : !work(0);
}

int main(int count, char **words) {
    int size = atoi(words[2]), is_deep = !strcmp(words[1], "frames");
    void *(*work)(void *) = strcmp(words[1], "watch") ? idle : watch;
    signal(SIGUSR1, ask);
    if (!strcmp(words[1], "gigabytes")) {
        // The kernel leaves holes in the core for pages that were never touched.
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        char *heap = mmap(0, size * 1000000000L, PROT_READ | PROT_WRITE, flags, -1, 0);
        for (long at = 0; at < size * 1000000000L; at += 1000000) heap[at] = 1;
        abort();
    }
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    for (int i = 1; i < size && !is_deep; i++) {
        pthread_t thread;
        pthread_create(&thread, &small, work, 0);
    }
    return dive(is_deep ? size : 0, strdup("a string"), work);
}
