/* Expressions and declarations that the tracer must leave meaning what they mean. */
#include <assert.h>
#include <complex.h>
#include <stdarg.h>
#include <stddef.h>

typedef int vector __attribute__((vector_size(16)));

struct pair {
    int parts[2];
    struct {
        unsigned small : 3;
    };
};

static _Atomic int visits;

static struct pair twice(int n)
{
    return (struct pair){{n, n}, {0}};
}

static int add_all(int count, ...)
{
    va_list list;
    int sum = 0;
    va_start(list, count);
    while (count--) /* expect: entries=1 trips=2 */
        sum += va_arg(list, int);
    va_end(list);
    return sum;
}

static int length(text) register const char *text;
{
    register int count = 0;
    while (*text++) /* expect: entries=1 trips=3 */
        count++;
    return count;
}

static void fill(int n, double matrix[n][n])
{
    for (int i = 0; i < n; i++) { /* expect: carries= */
        double row[n];
        for (int j = 0; j < n; j++) /* expect: entries=3 trips=9 */
            row[j] = i + j, matrix[i][j] = row[j];
    }
}

int main(void)
{
    double matrix[3][3];
    vector lanes = {1, 2, 3, 4};
    double complex turn = 0;
    struct pair pair = twice(0);
    int total = 0;
    fill(3, matrix);
    for (int i = 0, *counter = &i; i < 3; i++) { /* expect: entries=1 trips=3 */
        static int calls = 1;
        int *literal, copy = *counter, *pointer = &copy, list[2] = {*pointer, calls++};
        const char word[] = "abc", *letter = word, *none = NULL;
        literal = (int[]){i, 2};
        lanes[i] += twice(i).parts[1];
        __real__ turn += 1;
        (pair.small) += 3;
        visits++;
        total += literal[0] + list[1] + (i[letter] - 'a') + !none + _Generic(total, int: 0, default: 9);
        assert(matrix[i][i] == 2 * i);
    }
    assert(total == 15 && lanes[2] == 5 && creal(turn) == 3 && pair.small == 1 && visits == 3);
    return add_all(2, 3, -6) + length("abc");
}
