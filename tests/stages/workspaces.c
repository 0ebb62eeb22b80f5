#include "work.h"
#include <assert.h>

#define FIRST_ROOM 2

enum { REVERSES = 1, PEEKS = 2 };

struct list { int used, room; unsigned *items; };
struct text { char *bytes; size_t used, room; int scale; };
struct point { int x, y; };
struct path { struct point *points; size_t room; };
struct result { unsigned score : 31, is_odd : 1; int count, room; unsigned *steps; };

static unsigned check;

static void *grown(void *old, size_t bytes)
{
    void *block = realloc(old, bytes);
    if (!block) {
        perror("realloc");
        exit(1);
    }
    return block;
}

static void push(struct list *list, unsigned item)
{
    if (__builtin_expect(list->used == list->room, 0)) {
        list->room = list->room ? 2 * list->room : FIRST_ROOM;
        list->items = grown(list->items, list->room * sizeof *list->items);
    }
    list->items[list->used++] = item;
}

static void collect(struct list *list, unsigned key)
{
    while ((key = work(key)) % 9)
        push(list, key);
}

static unsigned digest(const struct list *list)
{
    unsigned sum = 0;
    for (int at = list->used - 1; at >= 0; at--)
        sum = work(sum + list->items[at]);
    return sum;
}

static int compare(const void *first, const void *second)
{
    unsigned a = *(const unsigned *)first, b = *(const unsigned *)second;
    return (a > b) - (a < b);
}

static void lists(int n)
{
    struct list a = {0}, b = {0}, c = {0}, d = {0}, e = {0, 4, calloc(4, sizeof(unsigned))}, f = {0}, g = {0}, h = {0};
    for (int i = 0; i < n; i++) { /* expect: reuses a; writes a.items = bfca_stage_clone(a.items) */
        a.used = 0;
        collect(&a, i);
        printf("%u\n", digest(&a));
    }
    for (int i = 0; i < n; i++) { /* expect: shares */
        if (i % 3 == 0)
            b.used = 0;
        collect(&b, i);
        printf("%u\n", work(digest(&b)));
    }
    for (int i = 0; i < n; i++) { /* expect: shares */
        c.used = 0;
        collect(&c, i);
        printf("%u %d\n", digest(&c), c.room);
    }
    for (int i = 0; i < n; i++) { /* expect: reuses d */
        d.used = 0;
        collect(&d, i);
        if (d.used > 0) {
            qsort(d.items, d.used, sizeof *d.items, compare);
            printf("%u %u\n", d.items[0], digest(&d));
        }
    }
    for (int i = 0; i < n; i++) { /* expect: shares */
        e.used = 0;
        collect(&e, i);
        printf("%u %u\n", e.items[0], digest(&e));
    }
    /* The last iteration's items are used afterwards. */
    for (int i = 0; i < n; i++) { /* expect: shares */
        f.used = 0;
        collect(&f, i);
        check = check * 3 + digest(&f);
    }
    printf("%u\n", digest(&f));
    struct list *const same = &g;
    for (int i = 0; i < n; i++) { /* expect: shares */
        g.used = 0;
        collect(i % 2 ? same : &g, i);
        check = check * 3 + digest(&g);
    }
    for (int i = 0; i < n; i++) { /* expect: shares */
        h.used = 0;
        unsigned *const before = h.items;
        collect(&h, i);
        check = check * 3 + (!before) + digest(&h);
    }
    free(a.items);
}

struct cursor { unsigned *base, *view; int room; };

static void resets(int n)
{
    struct list late = {0, 4, malloc(4 * sizeof(unsigned))};
    unsigned *const block = calloc(50, sizeof *block);
    struct cursor cursor = {block, block, 50};
    for (int i = 0; i < n; i++) { /* expect: reuses late */
        collect(&late, i);
        printf("%u\n", digest(&late));
        late.used = 0;
    }
    /* It is read through a pointer that no thread has its own of. */
    for (int i = 0; i < n; i++) { /* expect: shares */
        const int count = 1 + i % 40;
        if (count > cursor.room)
            cursor.base = realloc(cursor.base, (cursor.room = count) * sizeof *cursor.base);
        for (int at = 0; at < count; at++)
            cursor.base[at] = work(at ? cursor.view[at - 1] : (unsigned)i);
        printf("%u\n", cursor.view[0]);
    }
}

static void rows(FILE *in)
{
    unsigned *row = NULL, *once = malloc(16 * sizeof *once), *zeroed = NULL, *far = calloc(99, sizeof *far);
    int length, once_room = 16, zeroed_room = 0, far_room = 99;
    size_t room = 0;
    while (fscanf(in, "%d%*s", &length) == 1) { /* expect: head fscanf; reuses row; reuses room */
        if ((size_t)length > room) {
            room = 2 * (size_t)length;
            row = realloc(row, room * sizeof *row);
        }
        for (int at = 0; at < length; at++)
            row[at] = work(at + length);
        unsigned sum = 0;
        for (int at = 1; at < length; at++)
            sum += work(row[at] ^ row[at - 1]);
        printf("%u\n", sum);
    }
    free(row);
    /* One doubling is enough only if no iteration is left out. */
    for (int i = 1; i < 200; i++) { /* expect: shares */
        if (i > once_room)
            once = realloc(once, (once_room *= 2) * sizeof *once);
        for (int at = 0; at < i; at++)
            once[at] = work(at ? once[at - 1] : (unsigned)i);
        printf("%u\n", once[i - 1]);
    }
    for (int i = 1; i < 200; i++) { /* expect: reuses zeroed */
        const int count = 1 + i * 7 % 40;
        if (count > zeroed_room) {
            free(zeroed);
            zeroed = malloc((zeroed_room = count) * sizeof *zeroed);
        }
        memset(zeroed, 0, count * sizeof *zeroed);
        for (int at = 0; at < 20; at++)
            zeroed[work(at + i + zeroed[0]) % count]++;
        printf("%u\n", zeroed[count - 1]);
    }
    for (int i = 1; i < 200; i++) { /* expect: shares */
        const int count = 1 + i * 7 % 40;
        if (count >= far_room)
            far = realloc(far, (far_room = count + 1) * sizeof *far);
        for (int at = 0; at < count; at++)
            far[at] = work(at + i + far[at + 1]);
        printf("%u\n", far[0]);
    }
}

struct link { const int *length; };

static unsigned fold(const unsigned *items, int count)
{
    unsigned sum = 0;
    for (int at = 0; at < count; at++)
        sum = work(sum + items[at]);
    return sum;
}

static void fill(unsigned *items, int count, unsigned key)
{
    for (int at = 0; at < count; at++)
        items[at] = work(key + at);
}

static void passes(int n)
{
    struct { int passes, room; unsigned *items; } rounded = {n, 0, NULL};
    unsigned *exact = NULL, *shared = NULL;
    int room = 0, most = 0;
    for (int i = 0; i < rounded.passes; i++) { /* expect: reuses rounded */
        const int count = 1 + i * 7 % 40;
        if (count > rounded.room)
            rounded.items = realloc(rounded.items, (rounded.room = (count + 15) & ~15) * sizeof(unsigned));
        assert(count <= rounded.room);
        fill(rounded.items, count, i);
        printf("%u\n", fold(rounded.items, count));
    }
    for (int i = 0; i < n; i++) { /* expect: reuses exact */
        const int count = 1 + i * 7 % 40;
        exact = realloc(exact, count * sizeof *exact);
        fill(exact, count, i);
        printf("%u\n", fold(exact, count));
    }
    for (int i = 0; i < n; i++) { /* expect: reuses shared */
        const int count = 1 + i * 7 % 40;
        if (count > room)
            shared = realloc(shared, (room = count) * sizeof *shared);
        most = count;
        fill(shared, count, i);
        printf("%u\n", fold(shared, count));
    }
    /* It relies on the room that the loop above has made in its threads' own buffers. */
    for (int i = 0; i < most; i++) { /* expect: shares */
        if (i + 1 > room)
            shared = realloc(shared, ++room * sizeof *shared);
        fill(shared, i + 1, i);
        printf("%u\n", fold(shared, i + 1));
    }
}

static void links(int n)
{
    static const int lengths[2] = {1, 9};
    struct link *link = NULL;
    unsigned *items = calloc(9, sizeof *items);
    int room = 9;
    for (int i = 0; i < n; i++) { /* expect: shares */
        link = realloc(link, sizeof *link);
        link->length = &lengths[i % 5 == 0];
        const int filled = *link->length;
        link->length = &lengths[1];
        const int read = *link->length;
        if (read > room)
            items = realloc(items, (room = read) * sizeof *items);
        fill(items, filled, i);
        printf("%u\n", fold(items, read));
    }
}

static void reserve(struct text *text, size_t more)
{
    const size_t needed = text->used + more + 1;
    if (needed <= text->room)
        return;
    while (text->room < needed)
        text->room *= 2;
    text->bytes = grown(text->bytes, text->room);
}

static void append(struct text *text, const char *word)
{
    const size_t length = strlen(word);
    reserve(text, length);
    memcpy(text->bytes + text->used, word, length);
    text->used += length;
}

static struct text *new_text(int scale)
{
    struct text *text = calloc(1, sizeof *text);
    text->bytes = malloc(text->room = 4);
    text->scale = scale;
    return text;
}

static void texts(FILE *in)
{
    struct text *ended = new_text(3), *open = new_text(3);
    char line[32];
    while (fgets(line, sizeof line, in)) { /* expect: reuses ended; writes ended->bytes = bfca_stage_clone(ended->bytes) */
        ended->used = 0;
        for (unsigned left = hash(line) % ended->scale + 1; left; left--)
            append(ended, line);
        reserve(ended, 0);
        ended->bytes[ended->used] = 0;
        printf("%s", ended->bytes);
    }
    free(ended->bytes);
    free(ended);
    rewind(in);
    open->bytes = memset(grown(open->bytes, open->room = 200), 0, 200);
    while (fgets(line, sizeof line, in)) { /* expect: shares */
        open->used = 0;
        append(open, line);
        printf("%u %s", hash(open->bytes), open->bytes);
    }
}

static unsigned wander(struct path *path, unsigned key, int sets_y)
{
    const size_t count = 1 + key % 30;
    unsigned sum = 0;
    if (count > path->room)
        path->points = realloc(path->points, (path->room = count) * sizeof *path->points);
    for (size_t at = 0; at < count; at++) {
        path->points[at].x = work(key + at) % 99;
        if (sets_y || key % 2)
            path->points[at].y = at + key;
    }
    for (const struct point *point = path->points; point < path->points + count; point++)
        sum += point->x * point->y;
    return sum;
}

static void members(int n)
{
    struct path whole = {NULL, 0}, half = {calloc(30, sizeof(struct point)), 30};
    for (int i = 0; i < n; i++) /* expect: reuses whole */
        check = check * 3 + wander(&whole, i, 1);
    for (int i = 0; i < n; i++) /* expect: shares */
        check = check * 3 + wander(&half, i, 0);
}

static unsigned *add_step(int *count, int *room, unsigned *steps, unsigned step)
{
    if (*count > 0 && steps[*count - 1] % 3 == step % 3) {
        steps[*count - 1] += 3;
        return steps;
    }
    if (*count == *room)
        steps = realloc(steps, (*room = *room ? *room << 1 : 4) << 2);
    steps[(*count)++] = step;
    return steps;
}

static void trace(unsigned key, int options, struct result *result)
{
    int count = 0, room = result->room;
    unsigned *steps = result->steps;
    result->score = options & PEEKS ? result->score + 1 : 0;
    while ((key = work(key)) % 11)
        steps = add_step(&count, &room, steps, key);
    for (int at = 0; options & REVERSES && at < count >> 1; at++) {
        const unsigned step = steps[at];
        steps[at] = steps[count - 1 - at];
        steps[count - 1 - at] = step;
    }
    result->count = count, result->room = room, result->steps = steps;
}

static void show(const struct result *result)
{
    for (int at = 0; at < result->count; at++)
        printf("%u ", result->steps[at] % 100 + result->score);
}

static void results(int n, int repeats)
{
    struct result plain, peeking, skipped;
    int options = 0;
    if (n > 3)
        options |= REVERSES;
    memset(&plain, 0, sizeof plain);
    memset(&peeking, 0, sizeof peeking);
    memset(&skipped, 0, sizeof skipped);
    for (int i = 0; i < n; i++) { /* expect: reuses plain; writes 0 < repeats; writes (PEEKS) == 2 */
        for (int again = 0; again < repeats; again++)
            trace(i + again, options, &plain);
        show(&plain);
    }
    for (int i = 0; i < n; i++) { /* expect: shares */
        trace(i, options | (i % 2 ? PEEKS : 0), &peeking);
        show(&peeking);
    }
    for (int i = 0; i < n; i++) { /* expect: shares */
        for (int again = 0; again < i % 3; again++)
            trace(i + again, options, &skipped);
        show(&skipped);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    lists(150 * argc);
    resets(150 * argc);
    passes(150 * argc);
    links(150 * argc);
    rows(numbers(100 * argc));
    texts(numbers(100 * argc));
    members(150 * argc);
    results(150, 2 - argc);
    printf("%u\n", check);
    return 0;
}
