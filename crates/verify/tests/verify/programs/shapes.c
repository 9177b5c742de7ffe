#include "shapes.h"

// The other unit has another struct of this name.
struct node { float weight; struct node *next; };
static struct node heaviest;

int perimeter(const struct shape *shape) {
    static int calls;
    int sum = 0;
    for (; shape; shape = shape->next)
        for (int corner = 0; corner < 4; corner++)
            sum += distance(&shape->corners[corner], &shape->corners[(corner + 1) % 4]);
    heaviest.weight += sum;
    return SCALE(sum) + calls++;
}
