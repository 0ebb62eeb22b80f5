/* Backtracking over one board, and twins that leave something on it. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef N
#define N 7
#endif

static char columns[N], rising[2 * N], falling[2 * N], marks[N];
static int grid[N][N], trail[N], *heap_board;
static long solutions;

static int fits(const char *row_of, int n)
{
    for (int i = 0; i < n - 1; i++)
        if (row_of[i] == row_of[n - 1] || abs(row_of[i] - row_of[n - 1]) == n - 1 - i)
            return 0;
    return 1;
}

static void from_its_level(int n, int level, char *row_of, int *count)
{
    int i, part;
    *count = level == n;
    if (level == n)
        return;
    for (i = 0; i < n; i++) {
        row_of[level] = i;
        if (fits(row_of, level + 1)) {
            from_its_level(n, level + 1, row_of, &part); /* tasks: parallel */
            *count += part;
        }
    }
}

/* It reads what a deeper call has left. */
static long from_below(int *path, int level)
{
    long sum = 0;
    for (int c = 0; c < 3 && level < N - 1; c++) {
        path[level] = c + path[level + 1];
        sum += from_below(path, level + 1) + path[level]; /* tasks: sequential */
    }
    return sum;
}

/* Its caller prints what the last calls have left. */
static void read_afterwards(int level)
{
    for (int c = 0; c < 3 && level < N; c++) {
        trail[level] = c + (level ? trail[level - 1] : 0);
        read_afterwards(level + 1); /* tasks: sequential */
    }
}

static void restored(int row)
{
    if (row == N) {
        solutions++;
        return;
    }
    for (int c = 0; c < N; c++) {
        if (columns[c] || rising[row + c] || falling[row - c + N])
            continue;
        columns[c] = rising[row + c] = falling[row - c + N] = 1;
        restored(row + 1); /* tasks: parallel */
        columns[c] = rising[row + c] = falling[row - c + N] = 0;
    }
}

static long not_undone(int row)
{
    long ways = row == N;
    for (int c = 0; c < N && row < N; c++)
        if (!marks[c]) {
            marks[c] = 1;
            ways += not_undone(row + 1); /* tasks: sequential */
            if (c != 2 || row != 4)
                marks[c] = 0;
        }
    return ways;
}

static void swap(int *a, int *b)
{
    int t = *a;
    *a = *b;
    *b = t;
}

static int tours(int *order, int n, int from, int length)
{
    int shortest = 1 << 30;
    if (from == n)
        return length;
    for (int i = from; i < n; i++) {
        swap(&order[from], &order[i]);
        int own = tours(order, n, from + 1, length + (order[from] * 7 + order[from - 1] * 3) % 11); /* tasks: parallel */
        if (own < shortest)
            shortest = own;
        swap(&order[from], &order[i]);
    }
    return shortest;
}

static int is_safe(int row, int column)
{
    for (int r = 0; r < row; r++)
        for (int c = 0; c < N; c++)
            if (grid[r][c] && (c == column || abs(c - column) == row - r))
                return 0;
    return 1;
}

/* A cell gets 0 back, which restores it only on a blank board. */
static int blank(int row)
{
    int ways = row == N;
    for (int c = 0; c < N && row < N; c++)
        if (is_safe(row, c)) {
            grid[row][c] = 1;
            ways += blank(row + 1); /* tasks: guarded */
            grid[row][c] = 0;
        }
    return ways;
}

static long walks(int at, int left)
{
    if (left == 0 || heap_board[at])
        return left == 0;
    heap_board[at] = 1;
    long ways = walks((at + 1) % 20, left - 1); /* tasks: parallel */
    ways += walks((at + 7) % 20, left - 1);
    ways += walks((at + 13) % 20, left - 1);
    heap_board[at] = 0;
    return ways;
}

struct search { int size, used[N]; long nodes; };

static void in_a_struct(struct search *s, int level)
{
    s->nodes++;
    for (int c = 0; c < s->size && level < 5; c++)
        if (s->used[c] < 2) {
            s->used[c]++;
            in_a_struct(s, level + 1); /* tasks: parallel */
            s->used[c]--;
        }
}

/* Its parameter's type does not tell how large the board is. */
static long behind_void(void *context, int level)
{
    struct search *s = context;
    long ways = level == s->size;
    for (int c = 0; c < s->size; c++)
        if (!s->used[c]) {
            s->used[c] = 1;
            ways += behind_void(context, level + 1); /* tasks: sequential */
            s->used[c] = 0;
        }
    return ways;
}

/* Its second caller starts further on, and so reads what the first has left. */
static long shifted(char *text, int level)
{
    long sum = level == 5 ? text[0] + text[4] : 0;
    for (int c = 0; c < 3 && level < 5; c++) {
        text[level] = c;
        sum += shifted(text, level + 1); /* tasks: sequential */
    }
    return sum;
}

static long own_copies(const int *sums, int level)
{
    long ways = level == 5 && sums[0] == sums[1];
    for (int c = 0; c < 3 && level < 5; c++) {
        int next[3];
        memcpy(next, sums, sizeof next);
        next[c] += level;
        ways += own_copies(next, level + 1); /* tasks: parallel */
    }
    return ways;
}

int main(void)
{
    int count, path[N] = {0}, order[N], sums[3] = {0};
    struct search search = {N - 2, {0}, 0};
    from_its_level(N, 0, alloca(N), &count);
    read_afterwards(0), restored(0), in_a_struct(&search, 0);
    for (int i = 0; i < N; i++)
        order[i] = i;
    printf("%d %ld %d %ld %ld\n", count, from_below(path, 0), trail[N - 1], solutions, not_undone(0));
    printf("%d %d %ld\n", tours(order, N, 1, 0), blank(0), search.nodes);
    grid[3][1] = 1;
    heap_board = calloc(20, sizeof *heap_board);
    count = blank(0);
    printf("%d %d %ld %ld\n", count, grid[3][1], walks(0, 8), own_copies(sums, 0));
    char *text = calloc(16, 1);
    count = shifted(text, 1);
    printf("%d %ld %ld\n", count, shifted(text + 3, 1), behind_void(&search, 0));
    return 0;
}
