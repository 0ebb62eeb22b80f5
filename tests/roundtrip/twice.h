/* Included once for each SUFFIX. */
#define NAMED(a, b) JOIN(a, b)
static int NAMED(sum_, SUFFIX)(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += i;
    return sum;
}
