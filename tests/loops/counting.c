/* Loops that count in other ways than OpenMP's, and the values that they leave behind. */
#include "show.h"
#include <string.h>
static int a[3000], b[3000];
static int global_index;

static void forms(int n, int step) {
    int i = -5, j = -6, k = 1;
    for (i = 0; i < n; i++) /* expect: parallel; writes lastprivate(i) */
        a[i] += i;
    printf("%d\n", i);
    for (i = n; i > 0; i -= 7) /* expect: parallel */
        a[i] += 2;
    printf("%d\n", i);
    for (i = 0; i < n; i += step) /* expect: parallel */
        a[i] += 3;
    printf("%d\n", i);
    for (i = 0, j = n - 1; i < j; i++, j--) /* expect: parallel; writes int bfca_number; writes bfca_trips <= __INT_MAX__; writes bfca_j_first - bfca_number */
        a[i] += a[j];
    printf("%d %d\n", i, j);
    i = 0;
    while (i < n) { /* expect: parallel */
        if (a[i] % 2) {
            i++;
            continue;
        }
        b[i++] = 4;
    }
    printf("%d\n", i);
    i = 0;
    do /* expect: parallel */
        a[i] += 5;
    while (++i < n);
    printf("%d\n", i);
    for (i = 0; 2 * i + 1 < n; i++) /* expect: parallel */
        for (j = 0; j < 2; j++)
            b[k++] += i;
    printf("%d %d %d\n", i, j, k);
    for (i = 0, j = 2147483000; i < n; i++, j += 1u) /* expect: parallel; writes long bfca_number */
        b[i] += j < 0;
    long wide = __LONG_MAX__ - 5;
    for (i = 0; i < n; i++) { /* expect: parallel; writes bfca_wide_first + (unsigned long)bfca_trips */
        wide += 1UL;
        b[i] += wide < 0;
    }
    printf("%d\n", wide < 0);
    for (global_index = 0; global_index < n; global_index++) /* expect: parallel */
        b[global_index]++;
    for (i = 1; i < n; i *= 2) /* expect: malformed; says no integer or pointer changes by a fixed step */
        a[i]++;
    for (i = 0; i < n; i++) /* expect: malformed */
        if (a[i] % 3 == 0)
            i++;
}

static void pointers(int *to, const int *from, size_t n) {
    const int *start = to;
    while (n--) /* expect: guarded */
        *to++ = *from++ + 1;
    printf("%ld %zu\n", (long)(to - start), n);
    for (int *p = to; p > start; p--) /* expect: parallel */
        p[-1] *= 2;
}

static void narrow(int n, size_t first, unsigned count) {
    unsigned char c;
    for (c = 3; c < n; c++) /* expect: guarded */
        a[c] += c;
    printf("%d\n", c);
    for (size_t i = first; i < 100; i++) /* expect: parallel */
        a[i] += 1;
    for (size_t i = count - 1; i < count; i--) /* expect: parallel */
        b[i] += 1;
    for (int i = 0; (unsigned)i < count; i++) /* expect: parallel */
        b[i] += 2;
    for (c = 250; c != 4; c++) /* expect: malformed */
        a[c] += 1;
}

static void wide_steps(int limit) {
    for (int x = -limit; x < limit; x += 2000000) /* expect: parallel */
        b[((long)x + limit) / 2000000] = x;
}

static void text(const char *word) {
    for (size_t i = 0; i < strlen(word); i++) /* expect: parallel */
        a[i] += word[i];
    for (int i = 0; word[i]; i++) /* expect: malformed */
        a[i] += word[i];
}

/* A thread that stole an earlier iteration after the last one would hand out the wrong `j`. */
static void uneven(void) {
    int j;
    for (int i = 0; i < 9; i++) /* expect: parallel; writes monotonic: dynamic; writes lastprivate(j) */
        for (j = 0; j < i * 5; j++)
            a[i] += b[j];
    printf("%d\n", j);
}

int main(void) {
    int sizes[] = {1000, 2, 1, 0, -3};
    for (int at = 0; at < 5; at++) {
        forms(sizes[at], sizes[at] > 0 ? 3 : 0);
        SHOW(a), SHOW(b), SHOW(global_index);
    }
    pointers(a, b, 500);
    pointers(a + 1, a, 500);
    pointers(a, b, 0);
    narrow(200, 5, 40);
    narrow(-1, (size_t)-1, 1);
    wide_steps(2000000000);
    text("a word or two");
    uneven();
    SHOW(a), SHOW(b);
    return 0;
}
