// Prints a line once it is in the state that its argument names, and exits when its input ends.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long sent, received;
static atomic_int is_done;
static pthread_t sender;

void serve(const char *greeting) {
    char byte;
    puts("ready");
    fflush(stdout);
    while (read(0, &byte, 1) > 0) {}
}

void dive(int depth) {
    if (depth > 0) dive(depth - 1);
    else serve(strdup("from the heap"));
}

void *idle(void *unused) {
    pthread_setname_np(pthread_self(), "idler");
    for (;;) pause();
}

// Until its child ends, the parent of a vfork sleeps where ptrace cannot stop it.
void *stick(void *unused) {
    char byte;
    if (vfork() == 0) _exit(read(0, &byte, 1));
    return 0;
}

void *outlive(void *unused) {
    usleep(100000);
    dive(0);
    exit(0);
}

void count(int number) { received++; }
void *nothing(void *unused) { return 0; }

// Real-time signals are queued, so each must arrive. Threads come and go meanwhile.
void *storm(void *unused) {
    while (!is_done) {
        pthread_t brief;
        pthread_create(&brief, 0, nothing, 0);
        for (int i = 0; i < 200; i++) sent += !pthread_kill(pthread_self(), SIGRTMIN);
        pthread_join(brief, 0);
    }
    return 0;
}

// Becomes this program again and again, until the file `enough` is there.
void *renew(void *words) {
    if (access("enough", F_OK) == 0) exit(0);
    execv("./program", words);
    return 0;
}

int main(int argc, char **words) {
    pthread_t thread;
    int is_storm = !strcmp(words[1], "storm");
    signal(SIGRTMIN, count);
    for (int i = 0; i < 3; i++) pthread_create(&thread, 0, idle, 0);
    if (is_storm) pthread_create(&sender, 0, storm, 0);
    if (!strcmp(words[1], "stuck")) pthread_create(&thread, 0, stick, 0);
    if (!strcmp(words[1], "headless")) {
        pthread_create(&thread, 0, outlive, 0);
        pthread_exit(0);
    }
    if (!strcmp(words[1], "exec") || !strcmp(words[1], "again")) {
        if (words[1][0] == 'e') puts("ready"), fflush(stdout);
        words[1] = "again";
        for (int i = 0; i < 30; i++) pthread_create(&thread, 0, idle, 0);
        pthread_create(&thread, 0, renew, words);
        pause();
    }
    usleep(100000);
    if (!strcmp(words[1], "patch")) {
        static const char constant[4096] __attribute__((aligned(4096))) = "as linked";
        mprotect((void *)constant, 4096, PROT_READ | PROT_WRITE);
        memcpy((void *)constant, "patched", 8);
        mprotect((void *)constant, 4096, PROT_READ);
        serve(constant);
        return 0;
    }
    if (words[1][0] == '.') {
        int (*relay)(void (*)(int), int) = dlsym(dlopen(words[1], RTLD_NOW), "relay");
        return relay(dive, 0);
    }
    dive(atoi(words[1]));
    is_done = 1;
    if (is_storm) pthread_join(sender, 0);
    return sent != received;
}
