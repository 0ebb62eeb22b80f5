/* Loops that read or draw. A head does that ahead, and the rest is speculated. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST 300
#define position 1
#define stream in

struct entry { char word[16]; int count; double sum; };
static struct entry table[MOST];
static int used;

static FILE *words(int count, const char *last)
{
    FILE *file = tmpfile();
    for (int i = 0; i < count; i++)
        fprintf(file, "%s%d %d\n", i % 3 ? "w" : "W", i * 7919 % (5 + i / 100), i % 11);
    fputs(last, file);
    rewind(file);
    return file;
}

static int find(const char *word)
{
    for (int at = 0; at < used; at++)
        if (strcmp(table[at].word, word) == 0)
            return at;
    return -1;
}

static void add(const char *word, double value)
{
    int at = find(word);
    if (at < 0)
        strcpy(table[at = used++].word, word);
    table[at].count++;
    table[at].sum = table[at].sum * 0.5 + value;
}

static void show(FILE *in)
{
    unsigned check = 0;
    for (int at = 0; at < used; at++)
        check = check * 31 + table[at].count * 7 + (unsigned)(table[at].sum * 64) + table[at].word[1];
    printf("%d %u %ld %d %d\n", used, check, in ? ftell(in) : 0, in && feof(in), rand());
    memset(table, used = 0, sizeof table);
}

static void reading(void)
{
    char word[16], line[64];
    int value, lines = 0;
    FILE *in = words(20000, "");
    while (fscanf(in, "%s %d", word, &value) == 2) { /* speculate: ahead; keeps; squashes; read-mostly */
        for (int at = 0; word[at]; at++)
            word[at] = tolower(word[at]);
        add(word, value);
    }
    printf("%s %d ", word, value);
    show(in);

    in = words(3000, "alone\n\nw1 5");
    while (fgets(line, sizeof line, in)) { /* speculate: ahead; keeps */
        char *key = strtok(line, " \n");
        char *number = strtok(NULL, " \n");
        if (!key || !number)
            continue;
        add(key, atof(number));
    }
    show(in);

    in = words(3000, "");
    do { /* speculate: ahead; keeps */
        if (fscanf(in, "%15s %d", word, &value) != 2)
            break;
        add(word, value);
    } while (++lines < 2500);
    printf("%d ", lines);
    show(in);

    /* The first initializer needs the value from before the call. */
    in = words(3000, "");
    for (int i = 0; i < 3000; i++) { /* speculate: ahead; keeps */
        int before = value, got = fscanf(in, "%15s %d", word, &value);
        add(word, before + got);
    }
    show(in);

    /* The search decides whether there is a number to read. */
    in = words(3000, "");
    for (int i = 0; i < 3000; i++) { /* speculate: */
        if (find(word) < 0 || i % 50 == 0)
            value = fscanf(in, "%15s %*d", word);
        add(word, value);
    }
    show(in);
}

static int leaving(FILE *in, int room)
{
    char word[16];
    int value;
    while (fscanf(in, "%15s %d", word, &value) == 2) { /* speculate: ahead; keeps */
        if (value < 0)
            return value;
        if (find(word) < 0 && used == room)
            goto full;
        add(word, value);
    }
    return 0;
full:
    return word[1] + value;
}

/* What follows the exit could overflow the array, divide by zero, or have no end. */
static void stopping_short(void)
{
    char word[16];
    int value, letter;
    FILE *in = words(3000, "end 0 a-word-that-is-far-too-long-for-the-array-and-would-go-on-over-the-rest-of-the-frame");
    while (fscanf(in, "%s %d", word, &value) == 2) { /* speculate: */
        add(word, value);
        if (find("end") >= 0)
            break;
    }
    show(in);

    in = words(3000, "end 0 w1 -1");
    while (fscanf(in, "%15s %d", word, &value) == 2 && 99 / (value + 1)) { /* speculate: */
        add(word, value);
        if (find("end") >= 0)
            break;
    }
    show(in);

    in = words(3000, "end 0 w1 2000000000 w2 2000000000");
    while (fscanf(in, "%15s %d", word, &value) == 2) { /* speculate: */
        for (int skipped = 10; skipped < value; skipped++)
            letter = getc(in);
        add(word, value);
        if (find("end") >= 0)
            break;
    }
    show(in);

    in = words(3000, "end 0 x1 1");
    while (fscanf(in, "%15s %d", word, &value) == 2 && strlen(strchr("wWe", word[0]))) { /* speculate: */
        add(word, value);
        if (find("end") >= 0)
            break;
    }
    show(in);

    in = words(3000, "end 0\nw1 1");
    while (fscanf(in, "%15s", word) == 1) { /* speculate: */
        while ((letter = getc(in)) != '\n')
            value = letter;
        add(word, value);
        if (find("end") >= 0)
            break;
    }
    show(in);
}

static unsigned twisted(void)
{
    static unsigned state[97] = {1}, at;
    at = (at + 1) % 97;
    return (state[at] += state[(at + 96) % 97] * 69069u + 1) >> 8;
}

static void drawing(void)
{
    char word[16] = "w";
    int i;
    for (i = 0; i < 20000; i++) { /* speculate: ahead; keeps; squashes; read-mostly */
        char own[16] = "w";
        for (int at = 1; at < 3; at++)
            own[at] = 'a' + rand() % 12;
        add(own, i);
    }
    show(NULL);
    for (i = 0; i < 3000; i++) { /* speculate: ahead; keeps */
        char own[16] = "t";
        own[1] = 'a' + twisted() % 26;
        add(own, i);
    }
    show(NULL);
    /* A number that has been drawn cannot be given back. */
    for (i = 0; i < 3000; i++) { /* speculate: */
        word[1] = 'a' + rand() % 26;
        add(word, i);
        if (find("wq") >= 0 && table[0].count > 20)
            break;
    }
    printf("%d ", i);
    show(NULL);
}

static void printing(FILE *in)
{
    char word[16];
    double value;
    errno = 0;
    while (fscanf(in, "%15s %lf", word, &value) == 2) { /* speculate: ahead; keeps */
        if (find(word) < 0) {
            printf("%s:%d ", word, errno);
            errno = 0;
        }
        if (used == MOST / 2) {
            printf("full\n");
            exit(3);
        }
        add(word, value);
    }
    printf("%d ", errno);
    show(in);
}

int main(void)
{
    reading();
    for (int room = 20; room <= MOST; room *= 3) {
        FILE *in = words(3000, room < 100 ? "w1 -4 w2 2" : "");
        printf("%d ", leaving(in, room));
        show(in);
    }
    stopping_short();
    drawing();
    printing(words(3000, "w1 1e999 new 1 newer 1e999"));
    printing(stdin);
    return 0;
}
