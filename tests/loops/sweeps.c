/* Nests whose rows can follow each other as in a pipeline. */
#include "show.h"
#include <string.h>
static unsigned grid[70][90], line[90];

static void sweep(int rows, int columns) {
    int i, j;
    unsigned sum = 0, carried = 0;
    for (i = 1; i < rows; i++) /* expect: pipeline; writes bfca_await( */
        for (j = 1; j < columns; j++) {
            sum = grid[i - 1][j] * 3 + grid[i][j - 1];
            grid[i][j] = sum + i;
        }
    printf("%d\n", i);
    for (int r = rows - 2; r >= 1; r--) /* expect: pipeline */
        for (int c = columns - 2; c >= 1; c--)
            grid[r][c] += grid[r + 1][c - 1] + grid[r - 1][c + 1] * 5 + grid[r][c + 1];
    for (i = 1; i < rows; i++) /* expect: sequential */
        for (j = 0; j < columns; j++)
            grid[i][j] += grid[i - 1][columns - 1 - j];
    for (i = 1; i < rows; i++) /* expect: sequential */
        for (j = 0; j < columns; j++) {
            if (j == 0 || grid[i][j] % 2)
                carried = i;
            line[j] = line[j] * (grid[i][j] % 3 ? 1 : 3) + carried;
        }
}

int main(void) {
    memset(grid, 1, sizeof grid);
    sweep(70, 90);
    sweep(3, 2);
    sweep(2, 0);
    sweep(0, 5);
    SHOW(grid), SHOW(line);
    return 0;
}
