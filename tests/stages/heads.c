#include "work.h"

struct node { unsigned key, value, *own; float parts[4]; char name[4]; unsigned last; struct node *next; };
struct generator { unsigned state, draws; };

static unsigned draw(struct generator *from)
{
    from->draws++;
    return (from->state = from->state * 1664525u + 1013904223u) >> 20;
}

static unsigned walk(struct generator *from, int steps)
{
    unsigned place = 0;
    for (int step = 0; step < steps; step++)
        place = work(place + draw(from));
    return place;
}

static unsigned wander(int steps)
{
    unsigned place = 0;
    for (int step = 0; step < steps; step++)
        place = work(place + rand() % 50);
    return place;
}

static int read_record(FILE *in, struct node *into)
{
    return fscanf(in, "%u %*s", &into->key) == 1;
}

static unsigned hash_bytes(const char *bytes, size_t count)
{
    unsigned sum = 0;
    for (size_t at = 0; at < count; at++)
        sum = work(sum + bytes[at]);
    return sum;
}

static struct node *list_of(int count)
{
    struct node *first = NULL;
    while (count--) {
        struct node *node = calloc(1, sizeof *node);
        node->key = count;
        node->own = calloc(2, sizeof *node->own);
        node->next = first;
        first = node;
    }
    return first;
}

static void lists(void)
{
    struct node *first = list_of(200), *p, *table[64];
    unsigned check = 0;
    int i = 0;
    for (p = first; p; p = p->next) /* expect: head p = p->next; node */
        for (int k = 0; k < 4; k++)
            p->parts[k] += work(p->value += p->key + k) % 9;
    for (p = first; i < 64; p = p->next, i++)
        table[i] = i % 3 ? p : first;
    /* The same node comes again and again. */
    for (p = first, i = 0; i < 300; p = i % 4 ? p->next : table[i % 64], i++) /* expect: head p =; node */
        p->value = work(p->value + 1);
    for (p = first; p; p = p->next) /* expect: node */
        for (int k = 0; k < 2; k++)
            p->own[k] = work(p->own[1 - k] + p->key);
    for (p = first; p->next; p = p->next) /* expect: refused */
        p->next->own[0] = work(p->own[0]);
    for (i = 0; i < 64; i++) /* expect: tail p->value = */
        for (p = table[i]; p && p->key < 70; p = p->next)
            p->value = work(hash(p->name) + i);
    /* It goes on from the array into the next member. */
    for (i = 0; i < 64; i++) /* expect: refused */
        for (p = table[i]; p && p->key < 70; p = p->next)
            p->last = hash_bytes(p->name, sizeof p->name + sizeof p->last);
    for (i = 0; i < 64; i++) /* expect: refused */
        for (p = table[i]; p && p->key < 70; p = p->next)
            p->name[0] = 'a' + work(hash(p->name) + i) % 26;
    for (p = first; p->next; p = p->next) /* expect: refused */
        p->next->value = work(p->value + p->next->value);
    for (p = first; p && p->value % 50; p = p->value % 2 ? p->next : NULL) /* expect: refused */
        p->value = work(p->value);
    p = first;
    while (p) { /* expect: head p = next; tail free(own) */
        struct node *own = p, *next = p->next;
        p = next;
        check = check * 3 + work(own->value + (unsigned)own->parts[2] + own->own[0] + own->name[0] + own->last);
        free(own);
    }
    printf("%u\n", check);
}

static void draws(int n)
{
    struct generator own = {1, 0};
    double sum = 0;
    unsigned seed = 7;
    srand(5);
    for (int i = 0; i < n; i++) /* expect: head rand(); tail sum += */
        sum += work(rand() % 100) * 0.1;
    for (int i = 0; i < n; i++) { /* expect: head draw(&own) */
        unsigned x = draw(&own), y = draw(&own);
        sum = sum / 2 + work(x + y);
    }
    for (int i = 0; i < n; i++) { /* expect: head seed = seed */
        printf("%u ", seed);
        seed = seed * 69069u + 1;
        printf("%u\n", work(seed));
    }
    for (int i = 0; i < n; i++) /* expect: head draw(from); writes drawn_draw(from) */
        sum += walk(&own, n / 50 + 1);
    for (int i = 0; i < n; i++) /* expect: head rand(); writes drawn_rand() */
        for (int k = 0; k < 3; k++)
            sum += work(2 * work(rand() % 50) - work(rand() % 50)) * 0.1;
    for (int i = 0; i < n; i++) /* expect: head rand(); tail printf */
        for (int k = 0; k < 2; k++)
            printf("%u %d %d\n", work(rand() % 50), -k, i);
    for (int i = 0; i < n; i++) /* expect: head rand(); writes wander_drawn_rand() */
        sum += wander(n / 50 + 1);
    /* How many numbers an iteration draws depends on its work, or on its index. */
    for (int i = 0; i < n; i++) /* expect: refused */
        sum += walk(&own, i % 5);
    for (int i = 0; i < n; i++) /* expect: refused */
        sum += wander(i % 5);
    for (int i = 0; i < n; i++) /* expect: refused */
        for (int k = 0; k < 3; k++)
            if (work(rand() % 50) % 2)
                break;
    /* The work sees the generator's state. */
    for (int i = 0; i < n; i++) /* expect: refused */
        for (int k = 0; k < 3; k++)
            sum += work(draw(&own)), sum += work(own.draws);
    for (int i = 0; i < n; i++) /* expect: refused */
        sum += work(work(i) % 2 ? work(rand()) : 1);
    for (int i = 0; i < n; i++) /* expect: refused */
        seed = work(seed);
    printf("%a %d %u %u %u\n", sum, rand(), own.state, own.draws, seed);
}

static void counters(int n)
{
    double x, sum = 0;
    unsigned step = 1;
    for (x = 0.1; x < n; x += 0.3) /* expect: head x += 0.3 */
        sum += work(x * 10) * x;
    do { /* expect: head step = step */
        sum += work(step);
        step = step * 5 / 4 + 1;
    } while (step < 1000000);
    /* Copying breaks the anti-dependence, and the recurrence is distributed from the rest. */
    double *a = calloc(n + 1, sizeof *a), *b = calloc(n + 1, sizeof *b);
    for (int i = 1; i < n; i++) { /* expect: head b[i] = b[i - 1]; tail a[i * 7 % n] = */
        b[i] = b[i - 1] + 0.5;
        a[i * 7 % n] = work(b[i]);
    }
    for (int i = 0; i < n; i++) /* expect: tail a[i] = */
        a[i] = work(a[i + 1]) % 1000;
    for (int i = 0; i < n; i++) /* expect: refused */
        a[i + 1] = work(a[i]) % 1000;
    sum += a[n / 2] + a[n];
    for (x = 0; x < n; x += 1 + sum / 1e12) /* expect: refused */
        sum = work(x);
    printf("%a %a %u\n", x, sum, step);
}

static void reading(void)
{
    FILE *in = numbers(300);
    char line[32], *text = NULL;
    size_t room = 0;
    struct node record;
    long total = 0;
    while (fgets(line, sizeof line, in)) { /* expect: head fgets; head line[strcspn; tail printf */
        if (line[0] == '7')
            continue;
        line[strcspn(line, "\n")] = 0;
        printf("%s %u\n", line, work(atoi(line)));
    }
    rewind(in);
    while (getline(&text, &room, in) > 0) /* expect: head getline; tail printf */
        printf("%u %s", work(strlen(text) + text[0]), text);
    rewind(in);
    while (read_record(in, &record)) /* expect: head read_record */
        total += work(record.key);
    rewind(in);
    for (int i = 0; i < 40; i++) { /* expect: head unsigned before */
        unsigned before = record.key, got = fscanf(in, "%u%*s", &record.key);
        total += work(before + got);
    }
    rewind(in);
    /* The middle sets `errno`, and glibc's last `fscanf` clears it. */
    while (fscanf(in, "%u%*s", &record.key) == 1) /* expect: head fscanf */
        total += sqrt(work(record.key) % 4 - 1.0) > 1;
    printf("%d\n", errno);
    rewind(in);
    for (;;) { /* expect: head fread */
        unsigned char block[7];
        size_t size = fread(block, 1, sizeof block, in);
        if (size == 0)
            break;
        total += work(block[size - 1]);
    }
    rewind(in);
    /* What it reads depends on its work. */
    while (fgets(line, sizeof line, in)) /* expect: refused */
        if (work(atoi(line)) % 2)
            total += getc(in);
    rewind(in);
    while (fgets(line, sizeof line, in)) { /* expect: refused */
        fseek(in, work(atoi(line)) % 2, SEEK_CUR);
        total++;
    }
    printf("%ld %ld %s\n", total, ftell(in), line);
    free(text);
    fclose(in);
}

int main(int argc, char **argv)
{
    (void)argv;
    lists();
    draws(150 + argc);
    counters(60 + argc);
    reading();
    return 0;
}
