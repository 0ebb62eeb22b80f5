/* Operators, constants, and the GNU and C11 expressions that libclang does not expose. */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <tgmath.h>

#define KIND(x) _Generic((x), int: 1, double: 2, default: 3)
#define NAME(x) _Generic((x), int: "int", char: "chr", default: "other")
#define MAX(a, b) ({ __typeof__(a) a_ = (a), b_ = (b); a_ > b_ ? a_ : b_; })
#define NEXT_PAIR(list) (va_arg(list, int) * 100 + (int)sizeof(long[2]))
#define BUMP_BOTH(a, b) atomic_fetch_add(&a, 1); __atomic_add_fetch(&b, 2, __ATOMIC_RELAXED)
#define FENCED(x) do { __asm__ volatile("" ::: "memory"); x++; } while (0)

struct pair { int first, rest[4]; };
static int calls;
static int count(void) { return ++calls; }
static void on_signal(int number) { calls = number; }
static int (isodd)(int x) { return x & 1; }
#define isodd(x) isodd((x) + 1)

static int sum_list(int n, va_list list) { return n ? va_arg(list, int) + sum_list(n - 1, list) : 0; }

static int sum(int n, ...) {
    va_list list, copy;
    va_start(list, n);
    va_copy(copy, list);
    int total = NEXT_PAIR(copy) + sum_list(n, list);
    va_end(copy);
    va_end(list);
    return total;
}

int main(void) {
    int a = 7, b = -3, c[3] = {1, 2, 3}, *p = c, plain = 0;
    _Atomic int shared = 0;
    struct sigaction action = {.sa_handler = on_signal};
    action.sa_handler(2);
    printf("%d %d %d %d %d\n", a - -b, a - (b - 1), - -a, + +a, a / *p);
    printf("%d %d %d %d\n", a << 2 >> 1 & 6 | 1 ^ 8, !a || ~b && a % 2, a > b == 1, (a, b));
    printf("%d %d %d\n", a ? b ? 1 : 2 : 3, count() ?: 9, 2[c]);
    a += 2; a -= b; a *= 1.5; a /= 2; a %= 7; a <<= 3; a >>= 1; a |= 1; a &= 29; a ^= 2;
    printf("%d %d\n", a++ + ++b, *p++);
    printf("%u %lu %lld %d %d %d %d %d\n", 0xFFFFFFFF, 017UL, LLONG_MIN, 0b11, '\xff', '\n', L'x', u'\x100');
    printf("%a %a %La %g %g\n", 0x1.8p1, 0.1f, 1e-3L, 1., .5e+1);
    printf("%d %d %s %s\n", KIND(a), KIND(1.0f), NAME((char)a), __func__);
    printf("%d %d %d\n", MAX(a, b), __builtin_choose_expr(sizeof(a) == 4, a, 2.0), __builtin_types_compatible_p(int, long));
    printf("%zu %zu %zu\n", offsetof(struct pair, rest[2]), offsetof(struct pair, rest[calls]), sizeof(count()) + sizeof a);
    printf("%a %a %La %a\n", sqrt(2.0f), pow(2, 0.5), fabs(-1.5L), fabs(3.0 + 4.0 * I));
    BUMP_BOTH(shared, plain);
    FENCED(plain);
    shared += 3;
    errno = 0;
    assert(plain == 3 && "fenced");
    printf("%d %d %d %d %d\n", atomic_load(&shared), sum(2, 3, 4), isodd(2), !!isalpha('x'), __builtin_expect(errno, 0) == 0);
    return calls;
}
