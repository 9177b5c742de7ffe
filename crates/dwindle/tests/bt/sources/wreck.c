// Crashes in the way that its argument names.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int *volatile nowhere;
void (*volatile no_function)(void);

void smash(void) {
    ((long *)__builtin_frame_address(0))[1] = 0x414141414141;
    *nowhere = 1;
}

// Its frame then names itself as its caller.
void knot(int is_inner) {
    if (!is_inner) knot(1);
    *(void **)__builtin_frame_address(0) = __builtin_frame_address(0);
    *nowhere = 1;
}

void fields(void) {
    struct __attribute__((scalar_storage_order("big-endian"))) { short port; int window; } header = {80, 2};
    struct { signed char sign : 3; } narrow = {-1};
    *nowhere = 1;
}

void hoard(char *last) {
    *nowhere = *last;
}

int dive(int depth) {
    return depth == 0 ? *nowhere : dive(depth - 1) + 1;
}

int main(int count, char **words) {
    if (!strcmp(words[1], "smash")) smash();
    if (!strcmp(words[1], "knot")) knot(0);
    if (!strcmp(words[1], "fields")) fields();
    if (!strcmp(words[1], "null")) no_function();
    if (!strcmp(words[1], "vdso")) clock_getres(CLOCK_MONOTONIC, (struct timespec *)16);
    if (!strcmp(words[1], "hoard")) {
        char *heap = malloc(300 << 20);
        for (int at = 0; at < 300 << 20; at += 1 << 16) heap[at] = 'x';
        hoard(heap + (299 << 20));
    }
    return dive(atoi(words[1]));
}
