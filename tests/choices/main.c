#include <stdio.h>
#include <stdlib.h>

void shade(int n, unsigned *out);
unsigned chain(int n, unsigned *cells);
long paths(int rows, int columns);

int main(void)
{
    int n = 20000;
    unsigned *cells = calloc(n, sizeof *cells);
    shade(n, cells);
    printf("%u ", cells[n - 1]);
    printf("%u %ld\n", chain(n, cells), paths(11, 11));
    return 0;
}
