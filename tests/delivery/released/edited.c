/* bfca: for the bounds and the guards of restructured loops. */
static __inline__ int bfca_tile_min(int a, int b) { return a < b ? a : b; }
static __inline__ int bfca_tile_max(int a, int b) { return a > b ? a : b; }
static __inline__ int bfca_tile_floor(int a, int b) { return (a < 0 ? a - b + 1 : a) / b; }
static __inline__ int bfca_tile_apart(const void *a, double a_from, double a_to, const void *b, double b_from, double b_to)
{
    double distance = (double)(long)((unsigned long)b - (unsigned long)a);
    return a_to <= distance + b_from || distance + b_to <= a_from;
}
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#if defined __AVX512F__
#define bfca_tile_vector_bytes 64
#elif defined __AVX__
#define bfca_tile_vector_bytes 32
#else
#define bfca_tile_vector_bytes 16
#endif
extern int bfca_threads(void) __asm__("omp_get_num_threads");
extern int bfca_thread(void) __asm__("omp_get_thread_num");
/* bfca: waits until another thread's counter has reached a value. */
extern int bfca_yield(void) __asm__("sched_yield");

static void bfca_await(const long *counter, long value)
{
    unsigned spins = 0;
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) < value)
        if (++spins > 2000)
            bfca_yield();
}
/* bfca: whether the bytes a[a_start..a_end) and b[b_start..b_end) do not overlap. */
static int bfca_apart(const void *a, long a_start, long a_end, const void *b, long b_start, long b_end)
{
    return (unsigned long)a + a_end <= (unsigned long)b + b_start
        || (unsigned long)b + b_end <= (unsigned long)a + a_start;
}
/* Each function has one site, and something near it that a later edit can break. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N 100000
#define SIDE 120
#define PLACE(i) (i)

static double a[N + 1], b[N + 1], grid[SIDE * 10][SIDE * 10], seen;
static const int step = 1;

static void smooth(int n, const double *in, double *out) {
    /* bfca: iterations are independent */
    #pragma omp parallel for default(none) schedule(static) shared(n, out, in) if((long)n - 2 > 600)
    for (int i = 1; i < n - 1; i++)
        out[i] = sqrt(in[i - 1] * in[i + 1]);
}

static void scale(int n, double *to, const double *from) {
    /* bfca: iterations are independent if to does not overlap from */
    if (n > 730 && (((const void *)from == (const void *)to) || bfca_apart(from, 0, (long)n * 8, to, 0, (long)n * 8))) {
        #pragma omp parallel for default(none) schedule(static) shared(n, to, from)
        for (int i = 0; i < n; i++)
            to[i] = sin(from[i]);
    } else {
        for (int i = 0; i < n; i++)
            to[i] = sin(from[i]);
    }
}

static double weight(int i) { return sin(i); }

static void weigh(void) {
    /* bfca: iterations are independent */
    #pragma omp parallel for default(none) schedule(static) shared(a)
    for (int i = 0; i < N; i++)
        a[i] = weight(i);
}

static double square(void) {
    double t = 0;
    /* bfca: iterations are independent */
    #pragma omp parallel for default(none) schedule(static) private(t) shared(b)
    for (int i = 0; i < N; i++) {
        t = cos(i);
        b[i] = t * t;
    }
    return 0;
}

static long count(void) {
    long hits = 0;
    /* bfca: iterations are independent but for the reduction of hits */
    #pragma omp parallel for default(none) schedule(static) reduction(+:hits) shared(a)
    for (int i = 0; i < N; i++)
        hits += sin(a[i]) > 0;
    return hits;
}

static void place(void) {
    /* bfca: iterations are independent */
    #pragma omp parallel for default(none) schedule(static) shared(a, b)
    for (int i = 0; i < N; i++)
        a[PLACE(i)] += exp(b[i]);
}

static void stride(void) {
    /* bfca: iterations are independent */
    #pragma omp parallel for default(none) schedule(static) shared(b, step)
    for (int i = 0; i < N; i++)
        b[i * step] += tan(i);
}

static void twice(void) {
    /* bfca: each loop's iterations are independent, and the loops share their threads */
    #pragma omp parallel default(none) shared(a, b)
    {
        #pragma omp for schedule(static) nowait
        for (int i = 0; i < N; i++)
            a[i] = log(i + 1);
        #pragma omp for schedule(static) nowait
        for (int i = 0; i < N; i++)
            b[i] = log(i + 2);
    }
}

static void multiply(double (*c)[SIDE], double (*x)[SIDE], double (*y)[SIDE]) {
    /* bfca: with a packed, register-blocked matrix product, on all threads */
    {
        const int bfca_fits = 1;
        char *bfca_panels = bfca_fits ? __builtin_malloc((unsigned long)266944 * sizeof *bfca_panels) : 0;
        if (bfca_fits && bfca_panels) {
            {
                typedef double bfca_vector __attribute__((__vector_size__(bfca_tile_vector_bytes), __aligned__(sizeof(double)), __may_alias__));
                enum { bfca_lanes = bfca_tile_vector_bytes / sizeof(double), bfca_width = 2 * bfca_lanes };
                const int bfca_row_panels = (120 + 6 - 1) / 6, bfca_column_panels = (120 + bfca_width - 1) / bfca_width;
                const long bfca_terms = 120;
                double *const bfca_rights = (double *)(((unsigned long)bfca_panels + 63) & ~63UL);
                double *const bfca_lefts = bfca_rights + bfca_column_panels * bfca_terms * 1 * bfca_width;
                #pragma omp parallel
                {
                    #pragma omp for schedule(static) nowait
                    for (int bfca_panel = 0; bfca_panel < bfca_row_panels; bfca_panel++)
                        for (int bfca_term = 0; bfca_term < bfca_terms; bfca_term++)
                            for (int bfca_r = 0; bfca_r < 6; bfca_r++) {
                                const int bfca_i = 0 + bfca_panel * 6 + bfca_r, bfca_k = 0 + bfca_term;
                                double *bfca_left = bfca_lefts + (bfca_panel * bfca_terms + bfca_term) * 1 * 6;
                                if (119 - bfca_i >= 0 && bfca_i >= 0 && 119 - bfca_k >= 0 && bfca_k >= 0) {
                                    const int i = bfca_i;
                                    const int k = bfca_k;
                                    bfca_left[0 * 6 + bfca_r] = x[i][k];
                                } else {
                                    bfca_left[0 * 6 + bfca_r] = 0;
                                }
                            }
                    #pragma omp for schedule(static)
                    for (int bfca_panel = 0; bfca_panel < bfca_column_panels; bfca_panel++)
                        for (int bfca_term = 0; bfca_term < bfca_terms; bfca_term++)
                            for (int bfca_c = 0; bfca_c < bfca_width; bfca_c++) {
                                const int bfca_j = 0 + bfca_panel * bfca_width + bfca_c, bfca_k = 0 + bfca_term;
                                double *bfca_right = bfca_rights + (bfca_panel * bfca_terms + bfca_term) * 1 * bfca_width;
                                if (119 - bfca_j >= 0 && bfca_j >= 0 && 119 - bfca_k >= 0 && bfca_k >= 0) {
                                    const int j = bfca_j;
                                    const int k = bfca_k;
                                    bfca_right[0 * bfca_width + bfca_c] = y[k][j];
                                } else {
                                    bfca_right[0 * bfca_width + bfca_c] = 0;
                                }
                            }
                    #pragma omp for schedule(dynamic)
                    for (int bfca_group = 0; bfca_group < bfca_row_panels; bfca_group += 12)
                        for (int bfca_start = 0; bfca_start < 0 + bfca_terms; bfca_start += 256)
                            for (int bfca_across = 0; bfca_across < bfca_column_panels; bfca_across++)
                                for (int bfca_down = bfca_group; bfca_down < bfca_tile_min(bfca_group + 12, bfca_row_panels); bfca_down++) {
                                    const int bfca_top = 0 + bfca_down * 6, bfca_bottom = bfca_top + 6 - 1;
                                    const int bfca_side = 0 + bfca_across * bfca_width, bfca_far = bfca_side + bfca_width - 1;
                                    const int bfca_some_from = bfca_tile_max(bfca_start, 0), bfca_some_to = bfca_tile_min(bfca_start + 255, 119);
                                    const int bfca_all_from = bfca_tile_min(bfca_tile_max(bfca_some_from, 0), bfca_some_to + 1);
                                    const int bfca_all_to = bfca_tile_max(bfca_tile_min(bfca_some_to, 119), bfca_all_from - 1);
                                    const int bfca_is_whole = 119 - bfca_bottom >= 0 && bfca_top >= 0 && 119 - bfca_far >= 0 && bfca_side >= 0;
                                    double bfca_block[6][bfca_width];
                                    if (bfca_some_from > bfca_some_to || !(119 - bfca_top >= 0 && bfca_bottom >= 0 && 119 - bfca_side >= 0 && bfca_far >= 0))
                                        continue;
                                    if (bfca_is_whole) {
                                        for (int bfca_r = 0; bfca_r < 6; bfca_r++)
                                            for (int bfca_c = 0; bfca_c < bfca_width; bfca_c++) {
                                                const int bfca_i = bfca_top + bfca_r, bfca_j = bfca_side + bfca_c;
                                                const int i = bfca_i;
                                                const int j = bfca_j;
                                                bfca_block[bfca_r][bfca_c] = c[i][j];
                                            }
                                    } else {
                                        for (int bfca_r = 0; bfca_r < 6; bfca_r++)
                                            for (int bfca_c = 0; bfca_c < bfca_width; bfca_c++) {
                                                const int bfca_i = bfca_top + bfca_r, bfca_j = bfca_side + bfca_c;
                                                if (119 - bfca_i >= 0 && bfca_i >= 0 && 119 - bfca_j >= 0 && bfca_j >= 0) {
                                                    const int i = bfca_i;
                                                    const int j = bfca_j;
                                                    bfca_block[bfca_r][bfca_c] = c[i][j];
                                                } else
                                                    bfca_block[bfca_r][bfca_c] = 0;
                                            }
                                    }
                                    {
                                        const double *bfca_left = bfca_lefts + (bfca_down * bfca_terms + bfca_all_from - 0) * 1 * 6;
                                        const double *bfca_right = bfca_rights + (bfca_across * bfca_terms + bfca_all_from - 0) * 1 * bfca_width;
                                        bfca_vector bfca_sums[6][2];
                                        #pragma GCC unroll 16
                                        for (int bfca_r = 0; bfca_r < 2 * 6; bfca_r++)
                                            bfca_sums[bfca_r / 2][bfca_r % 2] = *(bfca_vector *)&bfca_block[bfca_r / 2][bfca_r % 2 * bfca_lanes];
                                        for (int bfca_k = bfca_all_from; bfca_k <= bfca_all_to; bfca_k++, bfca_left += 1 * 6, bfca_right += 1 * bfca_width) {
                                            #pragma GCC unroll 8
                                            for (int bfca_r = 0; bfca_r < 6; bfca_r++) {
                                                bfca_sums[bfca_r][0] += bfca_left[0 * 6 + bfca_r] * *(const bfca_vector *)&bfca_right[0 * bfca_width + 0 * bfca_lanes];
                                                bfca_sums[bfca_r][1] += bfca_left[0 * 6 + bfca_r] * *(const bfca_vector *)&bfca_right[0 * bfca_width + 1 * bfca_lanes];
                                            }
                                        }
                                        #pragma GCC unroll 16
                                        for (int bfca_r = 0; bfca_r < 2 * 6; bfca_r++)
                                            *(bfca_vector *)&bfca_block[bfca_r / 2][bfca_r % 2 * bfca_lanes] = bfca_sums[bfca_r / 2][bfca_r % 2];
                                    }
                                    if (bfca_is_whole) {
                                        for (int bfca_r = 0; bfca_r < 6; bfca_r++)
                                            for (int bfca_c = 0; bfca_c < bfca_width; bfca_c++) {
                                                const int bfca_i = bfca_top + bfca_r, bfca_j = bfca_side + bfca_c;
                                                const int i = bfca_i;
                                                const int j = bfca_j;
                                                c[i][j] = bfca_block[bfca_r][bfca_c];
                                            }
                                    } else {
                                        for (int bfca_r = 0; bfca_r < 6; bfca_r++)
                                            for (int bfca_c = 0; bfca_c < bfca_width; bfca_c++) {
                                                const int bfca_i = bfca_top + bfca_r, bfca_j = bfca_side + bfca_c;
                                                if (119 - bfca_i >= 0 && bfca_i >= 0 && 119 - bfca_j >= 0 && bfca_j >= 0) {
                                                    const int i = bfca_i;
                                                    const int j = bfca_j;
                                                    c[i][j] = bfca_block[bfca_r][bfca_c];
                                                } else
                                                    bfca_block[bfca_r][bfca_c] = 0;
                                            }
                                    }
                                }
                }
            }
        } else
            for (int i = 0; i < SIDE; i++)
                for (int j = 0; j < SIDE; j++)
                    for (int k = 0; k < SIDE; k++)
                        c[i][j] += x[i][k] * y[k][j];
        __builtin_free(bfca_panels);
    }
}

static void sweep(void) {
    /* bfca: a pipelined sweep, in which each tile waits for those above it */
    if ((1) < SIDE * 10 && (1) < SIDE * 10) {
        long bfca_rows = (long)SIDE * 10 - 1;
        int bfca_i_first = 1;
        long bfca_columns = 1199;
        int bfca_j_first = 1;
        long bfca_done[64][8] = {{0}};
        #pragma omp parallel default(none) \
                firstprivate(bfca_rows, bfca_i_first, bfca_columns, bfca_j_first) \
                shared(bfca_done, grid)
        {
            const long bfca_lanes = bfca_threads() < 64 ? bfca_threads() : 64;
            const long bfca_height = ((bfca_rows + bfca_lanes - 1) / bfca_lanes);
            const long bfca_width = bfca_columns / (8 * bfca_lanes) + 1;
            const long bfca_bands = (bfca_rows + bfca_height - 1) / bfca_height, bfca_tiles = (bfca_columns + bfca_width - 1) / bfca_width;
            long bfca_band, bfca_tile, bfca_row, bfca_column;
            for (bfca_band = bfca_thread(); bfca_band < bfca_bands && bfca_thread() < bfca_lanes; bfca_band += bfca_lanes)
                for (bfca_tile = 0; bfca_tile < bfca_tiles; bfca_tile++) {
                    if (bfca_band > 0)
                        bfca_await(bfca_done[(bfca_band - 1) % bfca_lanes], (bfca_band - 1) * bfca_tiles + bfca_tile + 1);
                    for (bfca_row = bfca_band * bfca_height; bfca_row < (bfca_band + 1) * bfca_height && bfca_row < bfca_rows; bfca_row++) {
                        int i = (int)(bfca_i_first + bfca_row);
                        for (bfca_column = bfca_tile * bfca_width; bfca_column < (bfca_tile + 1) * bfca_width && bfca_column < bfca_columns; bfca_column++) {
                            int j = (int)(bfca_j_first + bfca_column);
                            grid[i][j] = sin(grid[i - 1][j] + grid[i][j - 1]);
                        }
                    }
                    __atomic_store_n(bfca_done[bfca_band % bfca_lanes], bfca_band * bfca_tiles + bfca_tile + 1, __ATOMIC_RELEASE);
                }
        }
    } else {
        for (int i = 1; i < SIDE * 10; i++)
            for (int j = 1; j < SIDE * 10; j++)
                grid[i][j] = sin(grid[i - 1][j] + grid[i][j - 1]);
    }
}

int main(int argc, char **argv) {
    static double c[SIDE][SIDE], x[SIDE][SIDE], y[SIDE][SIDE];
    int n = argc > 1 ? atoi(argv[1]) : N;
    smooth(n, a, b);
    scale(n, a, argc > 2 ? a + 1 : b);
    weigh();
    place();
    stride();
    twice();
    multiply(c, x, y);
    sweep();
    printf("%g %ld %g %g %g\n", square(), count(), c[1][1], grid[9][9], seen);
    return 0;
}
