/* Inputs and results of generated programs. `real` is the size of a floating element, or 0. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(i, j) ((i) * pitch + (j))
#define EACH(index, end) for (index = 0; index < (end); index++)
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define SWAP(type, x, y) do { type held = (x); (x) = (y); (y) = held; } while (0)
#define STRIDE 2

/* From 0 to `most`. */
int draw(int input, int salt, int most);
/* The same, but often at either end, and smaller for the first ten inputs. */
int draw_size(int input, int salt, int most);
/* From -`most` to `most`, and often near 0. */
int draw_distance(int input, int salt, int most);
void fill(void *data, size_t bytes, int real, int input, int salt);
/* With values below `count`: distinct, ascending, repeated, or distinct but for one. */
void fill_indices(int *indices, int count, int input, int salt);
/* With the starts of segments, which stay below 3 * `count` and may overlap. */
void fill_starts(int *starts, int count, int input, int salt);

void show(const void *data, size_t bytes, int real);
void show_real(double value);
void show_whole(unsigned long value);
/* Prints a hash of all that has been shown since the last time. */
void finish(const char *name, int input);
