#include "work.h"

enum { N = 120 };
struct vector { unsigned *items; int used, room; };
static unsigned checksum;

static void push(struct vector *to, unsigned item)
{
    if (to->used == to->room)
        to->items = realloc(to->items, (to->room = 2 * to->room + 1) * sizeof *to->items);
    to->items[to->used++] = item;
}

static void paint_row(int row, FILE *out)
{
    static int pixels;
    for (int column = 0; column < 40; column++) {
        putc('a' + work(row * 40 + column) % 26, out);
        checksum = checksum * 31 + ++pixels;
    }
    putc('\n', out);
}

static void printing(int n)
{
    for (int i = 0; i < n; i++) { /* expect: tail fprintf(stderr; tail puts(word); tail fwrite */
        char word[16], bytes[3] = {'0' + i % 10, '.', '\n'};
        fprintf(stderr, "row %d\n", i);
        snprintf(word, sizeof word, "%x", work(i));
        puts(word);
        fwrite(bytes, 1, 2 + i % 2, stdout);
        fflush(stdout);
    }
    for (int row = 0; row < n / 4; row++) /* expect: tail putc('a'; tail checksum = */
        paint_row(row, stdout);
#define LAST_ROW 0
    paint_row(LAST_ROW, stdout);
    for (int i = 0, width = 0; i < n; i++) /* expect: refused */
        width = printf("%u ", work(width + i) % 1000);
}

static void sums(int n)
{
    float total = 0, bins[8] = {0}, force[N] = {0};
    unsigned best = 0, rest[N + 2] = {0};
    int where = -1, d;
    for (int i = 0; i < n; i++) /* expect: tail total += */
        total += 1.0f / (1 + work(i) % 1000);
    for (int i = 0; i < n; i++) { /* expect: tail for (d = 0 */
        unsigned bin = work(i) % 6;
        for (d = 0; d < 3; d++)
            bins[bin + d] += 0.1f * i;
    }
    /* Some pairs are of one bead with itself. */
    for (int i = 0; i < N; i++) /* expect: tail force[i] += f; writes bfca_sum_0 */
        for (int j = 0; j < N; j += 7) {
            float f = work(i + j) % 100 * 0.37f;
            force[i] += f;
            force[j] -= f * 0.5f;
        }
    for (int i = 0; i < n; i++) { /* expect: tail if (score > best) */
        unsigned score = work(i);
        if (score > best) {
            best = score;
            printf("better at %d after %d\n", i, where);
            where = i;
        }
    }
    for (int i = N - 1; i >= 0; i--) /* expect: tail rest[i] = */
        rest[i] = work(i) + rest[i + 1];
    for (int i = N - 1; i >= 0; i--) /* expect: refused */
        rest[i] = work(i + rest[i + 1]);
    for (int i = 0; i < n; i++) /* expect: refused */
        total += work(total) % 3;
    for (int i = 0; i < N; i++)
        printf("%a %a %u\n", bins[i % 8], force[i], rest[i]);
    printf("%a %u %d\n", total, best, where);
}

static void appending(int n)
{
    struct vector found = {0};
    unsigned slots[N + 9], count = 0;
    for (int i = 0; i < n; i++) { /* expect: tail push(&found */
        unsigned item = work(i);
        if (item % 3)
            push(&found, item);
    }
    for (int i = 0; i < n; i++) { /* expect: waits unsigned slot */
        unsigned item = work(i);
        if (item % 2)
            continue;
        unsigned slot = count++;
        slots[slot] = item + slot;
    }
    for (int i = 0; i < found.used; i++)
        printf("%u %u\n", found.items[i], slots[i % count]);
    free(found.items);
}

static void errors(int n)
{
    FILE *full = fopen("/dev/full", "w");
    double sum = 0;
    int failed = 0;
    errno = 0;
    for (int i = 0; i < n; i++) /* expect: tail sum += */
        sum += sqrt((i == 50 ? -1.0 : 1.0) * (1 + work(i))) > 9;
    printf("%d\n", errno == EDOM);
    for (int i = 0; i < n; i++) { /* expect: tail if (fputc */
        if (fputc(work(i), full) != EOF && fflush(full) == EOF && errno == ENOSPC)
            failed++;
        sum += log(i < n - 9 ? 0.0 : work(i) + 1.0) > 9;
    }
    printf("%d %d %a\n", errno == ENOSPC, failed, sum);
}

int main(int argc, char **argv)
{
    (void)argv;
    printing(N + argc);
    sums(N + argc);
    appending(N + argc);
    errors(N + argc);
    printf("%u\n", checksum);
    return 0;
}
