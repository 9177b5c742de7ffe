#include "ledger.h"

/* vault.c has another type of this name. */
struct node {
  int depth;
  struct node *parent;
};
static struct node top = {4, &top};
static const short rounding = -3;

/* The linker discards this function, but not the type that only it names. */
struct abandoned {
  char reason[7];
};
long never_called(struct abandoned *why) { return cents_of(books.entries) + why->reason[0]; }

KEEP static long visit(const struct ledger *ledger, struct node *node) {
  static int visits = 40;
  visits += node->depth;
  return cents_of(&ledger->entries[1]) + visits + rounding;
}

KEEP long audit(const struct ledger *ledger, int depth) {
  struct node leaf = {depth, &top};
  return visit(ledger, &leaf) + leaf.parent->depth;
}
