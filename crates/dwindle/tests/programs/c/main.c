#include "ledger.h"

struct ledger books = {
    .owner = "Ada",
    .entries = {{DEBIT, 5, -7, {.cents = 120}, 0}, {CREDIT, 1, 9, {.cents = 30}, books.entries}},
};
static long *scribble;

/* Debuggers stop here. Under valgrind, it reads past the end of a block. */
KEEP void checkpoint(long value) { __asm__ volatile("" : : "r"(value), "r"(*(volatile long *)scribble) : "memory"); }

int main(int count, char **arguments) {
  (void)arguments;
  scribble = (long *)malloc(sizeof(long)) + (count > 1);
  books.vault = open_vault(1234);
  long first = cents_of(books.entries);
  long balance = settle(&books, first + 800);
  printf("balance %ld\n", balance);
  return 0;
}
