/* Types that every unit repeats, and functions that every unit inlines. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define LEDGER_LIMIT 900
#define KEEP __attribute__((noinline))

enum entry_kind { DEBIT = -1, CREDIT = 200 };
struct vault; /* Only vault.c defines it. */

struct entry {
  enum entry_kind kind;
  unsigned flags : 3;
  signed delta : 5;
  union {
    long cents;
    double rate;
  };
  const struct entry *previous;
};

struct ledger {
  const char *owner;
  struct entry entries[2];
  struct vault *vault;
  FILE *journal;
  pthread_mutex_t lock;
  struct stat file;
  struct tm opened;
};

extern struct ledger books;
void checkpoint(long value);
struct vault *open_vault(int code);
long audit(const struct ledger *ledger, int depth);
long settle(struct ledger *ledger, long amount);

static inline __attribute__((always_inline)) long cents_of(const struct entry *entry) {
  long cents = entry->cents;
  checkpoint(cents);
  return cents + entry->delta;
}
