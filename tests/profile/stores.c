/* Which stores come in many iterations, however the rare ones are kept off. */
#include <string.h>

#define N 4000
struct row { unsigned key, hits, late, *cells; char name[8]; };
static struct row rows[N];
static unsigned cells[N], used, total, odd, seventh;

static unsigned mix(unsigned x)
{
    for (int round = 0; round < 9000; round++)
        x = (x ^ x >> 13) * 2654435761u + 1;
    return x;
}

static void append(unsigned key)
{
    rows[used].key = key;
    rows[used++].cells = cells;
}

static void count(unsigned key)
{
    for (unsigned at = 0; at < used; at++)
        if (rows[at].key == key) {
            rows[at].hits++;
            return;
        }
    append(key);
}

int main(void)
{
    unsigned last = 0;
    for (int i = 0; i < N; i++) /* expect: stores=hits */
        count(mix(i) % 50);
    for (int i = 0; i < N / 2; i++) /* expect: stores=cells,key,used */
        append(mix(i));
    for (int i = 0; i < N; i++) { /* expect: stores=last,name,odd,total */
        unsigned value = mix(i), own[2];
        total += own[0] = last = value;
        if (i % 2)
            odd++, strcpy(rows[i].name, "odd");
        else if (i % 70 == 0)
            seventh++;
        if (i % 100)
            continue;
        rows[i].late = own[0];
    }
    for (int i = 0; i < N; i++) /* expect: stores=cells */
        switch (mix(i) % 64) {
        case 0:
            total++;
            break;
        default:
            *(rows[0].cells + i) = 1;
        }
    return last + total + odd + seventh == 1;
}
