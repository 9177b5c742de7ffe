#include "ledger.h"

struct node {
  double weight;
  char label[4];
};
static struct node top = {2.5, "top"};

struct vault {
  int code;
  struct node *root;
};

KEEP struct vault *open_vault(int code) {
  static struct vault only;
  only = (struct vault){code, &top};
  return &only;
}

__attribute__((cold, noinline)) static void overdrawn(long excess) { checkpoint(excess); }

/* At -O2, GCC splits off the unlikely half, and both compilers end with a tail call. */
KEEP long settle(struct ledger *ledger, long amount) {
  long total = cents_of(ledger->entries) + amount;
  if (__builtin_expect(total > LEDGER_LIMIT, 0)) {
    long excess = total - LEDGER_LIMIT;
    overdrawn(excess);
    ledger->vault->code = (int)excess;
  }
  return audit(ledger, (int)(total & 7));
}
