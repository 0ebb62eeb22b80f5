#include "work.h"

struct text { size_t used, room; char *bytes; };
struct record { int number; struct text key, word; FILE *in; };

static char shared_line[32];

static int fill(FILE *in, struct text *to, int end)
{
    int letter;
    for (to->used = 0; (letter = getc(in)) != EOF && letter != end; to->bytes[to->used] = 0) {
        if (to->used + 2 > to->room)
            to->bytes = realloc(to->bytes, to->room = 2 * to->room + 2);
        to->bytes[to->used++] = letter;
    }
    return letter != EOF;
}

static int read_record(FILE *in, struct record *to)
{
    to->number++;
    return fill(in, &to->key, ' ') && fill(in, &to->word, '\n');
}

static int read_shared(FILE *in)
{
    return fgets(shared_line, sizeof shared_line, in) != NULL;
}

static unsigned hash_shared(void)
{
    return hash(shared_line);
}

static void readers(FILE *in)
{
    struct record own = {0}, *held = calloc(1, sizeof *held);
    unsigned check = 0;
    while (read_record(in, &own)) /* expect: head read_record; writes bfca_stage_move_to(&own.word.bytes */
        printf("%d %s %u\n", own.number, own.key.bytes, hash(own.word.bytes));
    rewind(in);
    while (read_record(in, held)) /* expect: head read_record; writes bfca_stage_move_to(&held->key.bytes */
        check = check * 3 + hash(held->key.bytes) + held->word.used;
    rewind(in);
    while (read_record(in, held)) /* expect: refused */
        held->number += hash(held->key.bytes) % 3;
    rewind(in);
    while (read_shared(in)) /* expect: head read_shared */
        check = check * 3 + hash(shared_line);
    rewind(in);
    /* The callee would name the head's own line. */
    while (read_shared(in)) /* expect: refused */
        check = check * 3 + hash_shared();
    printf("%u %d %d\n", check, own.number, held->number);
}

struct source { FILE *in; struct record *record; };

static struct record *new_record(void)
{
    return calloc(1, sizeof(struct record));
}

static void pairs(FILE *first, FILE *second, int has_more)
{
    struct record *both[2], *twice[2];
    struct source source = {first, new_record()};
    both[0] = new_record();
    both[1] = new_record();
    twice[0] = twice[1] = new_record();
    if (has_more) {
        while (read_record(first, both[0])) { /* expect: head if (!read_record(second; writes bfca_stage_move_to(&both[1]->word.bytes */
            if (!read_record(second, both[1]))
                break;
            printf("%s %u\n", both[0]->key.bytes, hash(both[0]->word.bytes) + hash(both[1]->word.bytes));
        }
        free(both[1]->word.bytes);
    }
    rewind(first);
    /* Two copies would part what is one. */
    while (read_record(first, twice[0])) /* expect: refused */
        printf("%u\n", hash(twice[0]->key.bytes) + hash(twice[1]->key.bytes) + (twice[0] == twice[1]));
    rewind(first);
    while (read_record(first, source.record)) /* expect: head read_record; writes bfca_stage_move_to(&source.record->key.bytes */
        printf("%u\n", hash(source.record->key.bytes));
}

static char *kept_copy;

static void copies(FILE *in)
{
    char line[32], *own = NULL;
    unsigned *now = calloc(1, sizeof *now), *before;
    /* In the head, it would free what an earlier iteration is still reading. */
    while (fgets(line, sizeof line, in)) { /* expect: head kept_copy = strdup; tail free(kept_copy) */
        free(kept_copy);
        kept_copy = strdup(line);
        printf("%u\n", hash(kept_copy));
    }
    rewind(in);
    while (fgets(line, sizeof line, in)) { /* expect: head own = realloc; writes bfca_stage_move_to(&own */
        own = realloc(own, 40 + strlen(line));
        strcpy(own, line);
        printf("%u\n", hash(own));
    }
    for (int i = 0; i < 99; i++) { /* expect: refused */
        before = now;
        now = malloc(sizeof *now);
        *now = work(*before + i);
        printf("%u\n", *now);
    }
}

static void fields(FILE *in)
{
    char line[32], *text = NULL, *end, *word = NULL, *best = NULL;
    size_t room = 0;
    unsigned check = 0;
    char title[32];
    puts(strtok(fgets(title, sizeof title, in), " "));
    while (fgets(line, sizeof line, in)) { /* expect: head strtok(line; head atoi(strtok; tail printf */
        const char *key = strtok(line, "0123456789");
        int first = atoi(strtok(NULL, "") ? "1" : "2");
        printf("%s %u\n", key, hash(key) + first);
    }
    rewind(in);
    while (fgets(line, sizeof line, in)) { /* expect: head word = strchr */
        word = strchr(line, ' ');
        *word++ = 0;
        check = check * 3 + hash(word) + (word - line) + work(strtol(line, &end, 10));
        check += end + 1 == word;
    }
    rewind(in);
    /* The compiler chooses whether `end` is read before the call. */
    while (fgets(line, sizeof line, in)) /* expect: refused */
        check = check * 3 + hash(line) + work(strtol(line, &end, 10)) + (end == line + 1);
    printf("%s", word);
    rewind(in);
    while (getline(&text, &room, in) > 0) { /* expect: head strtok_r; writes bfca_stage_move_to(&parts */
        char *parts[4], *saved;
        int count = 0;
        for (char *part = strtok_r(text, " c\n", &saved); part && count < 4; part = strtok_r(NULL, " c\n", &saved))
            parts[count++] = part;
        printf("%s %u\n", parts[0], hash(parts[count - 1]));
    }
    rewind(in);
    /* The pointer outlasts its iteration. */
    while (fgets(line, sizeof line, in)) /* expect: refused */
        if (hash(line) % 9 == 0)
            best = line + 1;
    rewind(in);
    char aligned[32];
    while (fgets(aligned, sizeof aligned, in)) /* expect: refused */
        check += hash(aligned + (size_t)aligned % 1);
    printf("%u %d\n", check, best == line + 1);
}

static void blocks(FILE *in)
{
    unsigned char *block = malloc(64), *coded = malloc(64);
    size_t size;
    while ((size = fread(block, 1, 64, in)) > 0) { /* expect: head fread; tail fwrite */
        for (size_t at = 0; at < size; at++)
            coded[at] = 'a' + work(block[at]) % 26;
        fwrite(coded, 1, size, stdout);
    }
}

/* The runtime would follow, measure or move a pointer that it must not. */
static void pointers(FILE *in, int is_wanted)
{
    char *gone = malloc(1 << 20), *aligned = aligned_alloc(64, 64), *stacked = __builtin_alloca(32), block[8], other[8] = "";
    const char *end = is_wanted ? other + 5 : block + sizeof block;
    struct text *lazy = malloc(sizeof *lazy);
    unsigned check = 0;
    if (!is_wanted)
        free(gone);
    while (fgets(block, sizeof block, in)) { /* expect: refused */
        if (is_wanted)
            strcpy(gone, block);
        check = check * 3 + hash(is_wanted ? gone : "none");
    }
    rewind(in);
    lazy->room = 0;
    while (fgets(block, sizeof block, in)) { /* expect: refused */
        if (block[0] == '7') {
            lazy->bytes = lazy->room ? realloc(lazy->bytes, 8) : malloc(8);
            lazy->room = 8;
            strcpy(lazy->bytes, block);
        }
        check = check * 3 + (lazy->room ? hash(lazy->bytes) : 0);
    }
    rewind(in);
    while (fgets(aligned, 64, in)) /* expect: refused */
        check = check * 3 + hash(aligned);
    rewind(in);
    while (fgets(stacked, 32, in)) /* expect: refused */
        check = check * 3 + hash(stacked);
    rewind(in);
    while (fread(block, sizeof block, 1, in)) /* expect: refused */
        for (const char *at = is_wanted ? other : block; at != end; at++)
            check += work(*at);
    printf("%u\n", check);
}

int main(int argc, char **argv)
{
    (void)argv;
    pointers(numbers(50), argc > 1);
    readers(numbers(200));
    pairs(numbers(200), numbers(100 + 150 * (argc - 1)), argc > 0);
    copies(numbers(200));
    fields(numbers(200));
    blocks(numbers(400));
    return 0;
}
