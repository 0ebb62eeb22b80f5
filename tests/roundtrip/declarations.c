/* Every form of declaration, type and initializer. */
#include <complex.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <wchar.h>

struct later;
typedef struct node { struct node *next; struct later *opaque; int value; } node, *link;
typedef struct { double x, y; } point;
typedef int row[3], (*combine)(int, int), binary(int, int);
static struct { int a; char b; } unnamed = {1, 'b'}, *to_unnamed = &unnamed;
enum colour { RED, GREEN = 5, BLUE, BLACK = -1 } favourite = BLUE;
enum { LARGE = 0x7fffffff, LEAST = -2147483647 - 1 };
struct nest {
    struct inner { short s; } first, second;
    struct { int p, q; } left, *right;
    union { int whole; struct { short low, high; }; };
    enum { OFF, ON } state;
    unsigned small : 3, : 2, : 0;
    signed int sign : 2;
    int aligned __attribute__((aligned(16)));
    char tail[];
};
struct __attribute__((packed)) tight { char c; long l; };
struct after { char c; int i; } __attribute__((packed, aligned(2)));
#pragma pack(push, 2)
struct pushed { char c; long l; };
#pragma pack(pop)
alignas(64) static char line[3];
_Static_assert(sizeof(struct tight) == 9, "packed");
static _Thread_local int per_thread = 4;
extern int table[];
int table[] = {[2] = 7, 8, [0] = 1, [5 ... 7] = 9};
int square[2][2] = {[1][0] = 3, [0] = {1, 2}}, flat[2][2] = {1, 2, 3};
const char *const names[] = {"a" "b", "tab\t\"q\"\\", "nul\0" "1", "\xff" "f", "what?\?!"};
static binary add;
int renamed(int) __asm__("other_name");
int renamed(int x) { return x + 1; }
int same(int) __attribute__((alias("other_name")));
;
__asm__("");
typedef int lanes __attribute__((vector_size(16)));

static int add(int a, int b) { return a + b; }
static inline __attribute__((always_inline)) int twice(int x) { return 2 * x; }
static combine pick(void) { return add; }
static int (*pick_again(int which))(int, int) { return which ? add : 0; }
static int (*rows(void))[3] { static row all[2] = {{1, 2, 3}, {4, 5, 6}}; return all; }
static struct result { int code; } make(register int code) { return (struct result){code}; }
static noreturn void finish(void) { exit(3); }
__attribute__((constructor)) static void before(void) { puts("before"); }
static void release(int *value) { printf("release %d\n", *value); }

static double trace(int n, int m, double a[restrict static n][m], const double b[const], row r, int f(int)) {
    double (*copy)[n][m] = malloc(sizeof(double[n][m])), sum = 0;
    typedef double line_type[m + 1];
    line_type scratch, fixed_first[2];
    double mixed[2][n + 1][3][m];
    __typeof__(scratch) alike;
    __typeof__(b + 0) walker = b;
    __typeof__(r) unset;
    __auto_type inferred = r;
    unset = r + 1;
    for (int i = 0; i < n; i++) sum += (*copy)[i][i] = a[i][i] + *walker++ + ((double (*)[m])a)[i][0];
    printf("%zu %zu %zu %zu %zu %zu %d\n", sizeof *copy, sizeof alike, sizeof fixed_first, sizeof mixed[0],
           sizeof mixed[0][0][0], sizeof unset + sizeof inferred, f(**&unset + **&r));
    free(copy);
    return sum;
}

int main(void) {
    extern int table[];
    int add(int, int);
    struct nest n = {.left.q = 2, .high = 1, .first = {3}, .state = ON, .sign = -1};
    __typeof__(n.left) part = n.left;
    __typeof__(unnamed) other = *to_unnamed;
    point p = {.y = 2}, *q = &(point){1, 3};
    node tail = {0}, head = {&tail, NULL, 1};
    link l = &head;
    volatile const uint8_t byte = 200;
    bool truth = 0.5;
    double complex z = 1.0 + 2.0 * I;
    lanes v = {1, 2, 3, 4};
    double grid[2][2] = {{1, 2}, {3, 4}};
    unsigned __int128 wide = (unsigned __int128)1 << 100;
    { int held __attribute__((cleanup(release))) = 9; }
    v = v + v;
    printf("%d %d %d %d %d %d\n", n.whole, part.q, n.first.s, n.sign, n.state, other.b);
    printf("%zu %zu %zu %zu %zu\n", sizeof n, offsetof(struct nest, aligned), sizeof(struct after), sizeof(struct pushed), alignof(struct nest));
    printf("%d %d %d %d %d %d\n", favourite + BLACK, LEAST, table[3] + table[6], square[1][0], flat[1][0], (int)((uintptr_t)line % 64));
    printf("%s %s %d %d %s %zu\n", names[0], names[1], names[2][4], names[3][1], names[4], wcslen(L"wide\x100"));
    printf("%d %d %d %d %d\n", pick()(1, 2), pick_again(1)(3, 4), rows()[1][2], make(twice(2)).code, same(renamed(per_thread)));
    printf("%g %g %d %d %d %g %d %d\n", p.y, q->y, l->next->value, byte, truth, __imag__ z, v[2], (int)(wide >> 98));
    printf("%g %d\n", trace(2, 2, grid, grid[1], rows()[0], renamed), ((union { int i; char c; }){.i = 65}).c);
    finish();
}
