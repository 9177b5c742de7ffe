// Seen by both units of the C program.
#define SCALE(value) ((value) * 3)

enum kind { SQUARE = 4, CIRCLE = -1 };
typedef struct point { int x, y; } point;

struct shape {
    enum kind kind;
    unsigned filled : 1;
    point corners[4];
    union { double radius; long side; };
    struct shape *next;
};

static inline int distance(const point *from, const point *to) {
    int across = from->x - to->x, down = from->y - to->y;
    return (across < 0 ? -across : across) + (down < 0 ? -down : down);
}

int perimeter(const struct shape *shape);
