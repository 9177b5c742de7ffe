#include "shapes.h"

struct node { int count; struct node *next; };
struct node visits;
int puts(const char *);

int main(int count, char **words) {
    struct shape square = {SQUARE, 1, {{0, 0}, {0, count}, {count, count}, {count, 0}}};
    for (int word = 1; word < count; word++) {
        visits.count += puts(words[word]);
        square.corners[word % 4].x += distance(&square.corners[0], &square.corners[2]);
    }
    return perimeter(&square) == visits.count;
}
