/* Ways to reach or to end a kernel's data that no pointer among a call's arguments shows. */
#include <stdio.h>
#include <string.h>

static int sums[8];
typedef struct { char text[8]; } word;

static void add(const char *text) {
    for (int i = 0; i < 3; i++) sums[i] += text[i];
}

static char line[16] = "a,b.c,d.e";
static void shift(void) {
    for (int i = 0; i < 9; i++) line[i] += line[i] >= 'a';
}

static char own[64];
static void fill(char *to) {
    for (int i = 0; i < 64; i++) to[i] = i;
}

static int sizes[2], table[99];
static void grow(void) {
    for (int i = 0; i < 2; i++) sizes[i] += 3;
}

static void gather(const int *from) {
    for (int i = 0; i < 8; i++) sums[i] += from[i * 7 % sizes[0]];
}

static word made(int letter) { return (word){{letter, letter, letter}}; }
static int in_second_row(int (*rows)[sizes[0]]) { return rows[1][0]; }

int main(int count, char **words) {
    char *read = NULL;
    size_t room = 0;
    int total = !words;
    for (int i = 0; i < 99; i++) table[i] = i;
    while (getline(&read, &room, stdin) > 0)
        add(read);
    for (int t = 1; t < 5; t++)
        add(made(t).text);
    strtok(line, ",");
    for (int t = 0; t < 4; t++) {
        shift();
        if (t == 1)
            strtok(NULL, ".");
    }
    for (int t = 0; t < 4; t++) {
        if (t % 2 == 0) {
            char *literal = (char[64]){0};
            fill(literal);
        } else {
            char later[64];
            memset(later, count, sizeof later);
            total += own[1];
            total += later[9];
        }
        fill(own);
    }
    for (int t = 0; t < 4; t++)
        grow(), total += in_second_row((void *)table);
    for (int t = 0; t < 4; t++)
        grow(), gather(table);
    printf("%d %d %d %s\n", sums[1], sums[7], total, line + 2);
}
