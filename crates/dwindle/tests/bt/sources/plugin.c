// A library that calls back into its program.
int relay(void (*action)(int), int depth) {
    action(depth);
    return depth;
}
