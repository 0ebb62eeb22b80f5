/* bfca: what offloaded loops need from their runtime, loopripper.c. */
enum { LR_MOST_ARRAYS = 24, LR_READ = 1, LR_WRITE = 2, LR_MAYBE = 4, LR_FILL = 8 };
enum { LR_DOUBLES = 1, LR_LINEAR = 2, LR_INSPECTS = 4, LR_RESIDENT = 8, LR_RAGGED = -1 };
#define LR_NO_ROW (-__LONG_MAX__ - 1)
typedef struct { long first[3], end[3], block[3], shift[LR_MOST_ARRAYS]; } lr_range;
typedef struct lr_footprint lr_footprint;
typedef struct lr_kernel {
    const char *place, *name, *source;
    int arrays, chunk_axis, lanes, flags;
    unsigned long values_bytes, sums_bytes;
    void (*run)(const void *values, const lr_range *range, char *const *arrays, char *sums);
    void (*footprint)(lr_footprint *found, const void *values, char *const *arrays, long first, long end);
    void (*combine)(void *sums, const void *part);
    struct lr_state *state;
} lr_kernel;
int lr_is_on(void);
void lr_register(lr_kernel *kernel);
void lr_launch(lr_kernel *kernel, const void *values, char *const *arrays, const long trips[3], void *sums);
void lr_finish(void);
void lr_touch(lr_footprint *found, int array, long row, const volatile void *start, long bytes, int mode);
void lr_widen(lr_footprint *found, long trips);
long lr_next_end(long at, long end);

/* A kernel's text is compiled here for the host's threads, and kept as a string for the devices. */
#define LR_SOURCE(name, ...) static const char name[] = #__VA_ARGS__; __VA_ARGS__
#define LR_KERNEL static
#define LR_FUNCTION static __inline__
#define LR_GLOBAL
#define LR_LOCAL
#define LR_BOOL _Bool
#define LR_FLOAT(name) __builtin_##name##f
#define LR_DOUBLE(name) __builtin_##name
#define LR_CLASS(name) __builtin_##name
#define LR_ABS __builtin_labs
#define LR_INFINITY __builtin_inff
#define LR_ITEM(axis) 0
#define LR_ROW(table, row) ((char *const *)(table))[row]
#define LR_INDEPENDENT
#define LR_ONE_BY_ONE
#ifndef LR_POW
#define LR_EXP LR_DOUBLE(exp)
#define LR_LOG LR_DOUBLE(log)
#define LR_POW LR_DOUBLE(pow)
#endif
#define LR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LR_TRIPS(distance, step) ((distance) > 0 ? ((distance) + (step) - 1) / (step) : 0)
#define LR_START(axis) (bfca_range.first[axis] + LR_ITEM(axis) * bfca_range.block[axis])
#define LR_END(axis) LR_MIN(LR_START(axis) + bfca_range.block[axis], bfca_range.end[axis])
/* A work-item's iterations along an axis: one on a GPU, and a block of them on a CPU. */
#define LR_EACH(axis, at, trips) for (long at = LR_START(axis), at##_end = LR_MIN(LR_END(axis), (trips)); at < at##_end; at++)
#ifdef LR_GPU
/* Those beyond the end have no lane, but stay with their group for its barriers. Without the last
   barrier, PoCL sends a whole group the way of its first member at the final test of `bfca_lanes`. */
#define LR_STRIPS(at, trips, most) for (long at = LR_START(0), at##_end = LR_MIN(bfca_range.end[0], (trips)), \
    bfca_lanes = at < at##_end, at##_due = at - LR_MEMBER < at##_end; at##_due; LR_BARRIER, at##_due = 0)
#define LR_LANES(most) 1
#define LR_INDEPENDENT
#define LR_ONE_BY_ONE
#define LR_EACH_LANE for (int bfca_lane = 0; bfca_lane < 1 && bfca_lanes; bfca_lane++)
#define LR_SHARE(at, count) for (int at = LR_MEMBER; at < (count); at += LR_MEMBERS)
#else
/* Neighbouring iterations move through the inner loops together, as the lanes of a vector do. */
#define LR_STRIPS(at, trips, most) for (long at = LR_START(0), at##_end = LR_MIN(LR_END(0), (trips)), bfca_lanes; \
    (bfca_lanes = LR_MIN(at##_end - at, most)) > 0; at += most)
#define LR_LANES(most) most
#define LR_EACH_LANE for (int bfca_lane = 0; bfca_lane < (int)bfca_lanes; bfca_lane++)
#define LR_SHARE(at, count) for (int at = 0; at < (count); at++)
#define LR_BARRIER (void)0
#endif
#include <stdio.h>
static double a[40][40], b[40][40], zeros[999];
/* bfca: the loop at steps.c:6 as a kernel. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wparentheses"
LR_SOURCE(bfca_main_6_source,
    struct bfca_main_6_values {
        long bfca_i_trips;
        long bfca_j_trips;
    };
    LR_KERNEL void bfca_main_6(struct bfca_main_6_values bfca_values, lr_range bfca_range, LR_GLOBAL char *bfca_memory0, LR_GLOBAL char *bfca_memory1, LR_GLOBAL char *bfca_sums)
    {
        const long bfca_i_trips = bfca_values.bfca_i_trips;
        const long bfca_j_trips = bfca_values.bfca_j_trips;
        LR_GLOBAL double (*b)[40] = (LR_GLOBAL double (*)[40])(bfca_memory0 + bfca_range.shift[0]);
        LR_GLOBAL double (*a)[40] = (LR_GLOBAL double (*)[40])(bfca_memory1 + bfca_range.shift[1]);
        LR_EACH(2, bfca_i_at, bfca_i_trips) {
            const int i = (int)(1 + bfca_i_at * 1);
            LR_INDEPENDENT LR_EACH(0, bfca_j_at, bfca_j_trips) {
                const int j = bfca_j_at;
                b[i][j] += a[i - 1][j] + a[i + 1][j] + j;
            }
        }
    }
)

static void bfca_main_6_on_host(const void *bfca_given, const lr_range *bfca_range, char *const *bfca_arrays, char *bfca_sums)
{
    bfca_main_6(*(const struct bfca_main_6_values *)bfca_given, *bfca_range, bfca_arrays[0], bfca_arrays[1], bfca_sums);
}

/* bfca: the memory that a chunk of its iterations touches. */
static void bfca_main_6_footprint(lr_footprint *bfca_found, const void *bfca_given, char *const *bfca_arrays, long bfca_first, long bfca_end)
{
    const struct bfca_main_6_values bfca_values = *(const struct bfca_main_6_values *)bfca_given;
    const long bfca_i_trips = bfca_values.bfca_i_trips;
    const long bfca_j_trips = bfca_values.bfca_j_trips;
    LR_GLOBAL double (*b)[40] = (LR_GLOBAL double (*)[40])(bfca_arrays[0]);
    LR_GLOBAL double (*a)[40] = (LR_GLOBAL double (*)[40])(bfca_arrays[1]);
    for (long bfca_i_at = bfca_first, bfca_i_at_end = bfca_end; bfca_i_at < bfca_i_at_end; bfca_i_at = lr_next_end(bfca_i_at, bfca_i_at_end)) {
        const int i = (int)(1 + bfca_i_at * 1);
        for (long bfca_j_at = 0, bfca_j_at_end = bfca_j_trips; bfca_j_at < bfca_j_at_end; bfca_j_at = lr_next_end(bfca_j_at, bfca_j_at_end)) {
            const int j = bfca_j_at;
            lr_touch(bfca_found, 1, LR_NO_ROW, &a[i - 1][j], sizeof a[i - 1][j], LR_READ);
            lr_touch(bfca_found, 1, LR_NO_ROW, &a[i + 1][j], sizeof a[i + 1][j], LR_READ);
            lr_touch(bfca_found, 0, LR_NO_ROW, &b[i][j], sizeof b[i][j], LR_READ | LR_WRITE);
        }
    }
}
#pragma GCC diagnostic pop

static lr_kernel bfca_main_6_kernel = {
    "steps.c:5", "bfca_main_6", bfca_main_6_source, 2, 2, 0, LR_DOUBLES | LR_LINEAR | LR_RESIDENT,
    sizeof(struct bfca_main_6_values), 0, bfca_main_6_on_host, bfca_main_6_footprint, 0, 0
};
__attribute__((constructor(101))) static void bfca_main_6_register(void) { lr_register(&bfca_main_6_kernel); }
/* bfca: the loop at steps.c:9 as a kernel. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wparentheses"
LR_SOURCE(bfca_main_9_source,
    struct bfca_main_9_values {
        long bfca_i_trips;
        long bfca_j_trips;
    };
    LR_KERNEL void bfca_main_9(struct bfca_main_9_values bfca_values, lr_range bfca_range, LR_GLOBAL char *bfca_memory0, LR_GLOBAL char *bfca_memory1, LR_GLOBAL char *bfca_sums)
    {
        const long bfca_i_trips = bfca_values.bfca_i_trips;
        const long bfca_j_trips = bfca_values.bfca_j_trips;
        LR_GLOBAL double (*a)[40] = (LR_GLOBAL double (*)[40])(bfca_memory0 + bfca_range.shift[0]);
        LR_GLOBAL double (*b)[40] = (LR_GLOBAL double (*)[40])(bfca_memory1 + bfca_range.shift[1]);
        LR_LOCAL double bfca_reused[64];
        LR_EACH(2, bfca_i_at, bfca_i_trips) {
            const int i = bfca_i_at;
            LR_STRIPS(bfca_j_at, bfca_j_trips, 64) {
                const int bfca_strip = bfca_j_at;
                for (long bfca_tile = 0, bfca_count = LR_TRIPS((long)40, 1); bfca_tile < bfca_count; bfca_tile += 64) {
                    const int bfca_size = (int)LR_MIN(bfca_count - bfca_tile, 64);
                    LR_BARRIER;
                    LR_SHARE(bfca_step, bfca_size) {
                        const int k = (bfca_tile + bfca_step);
                        bfca_reused[bfca_step] = b[i][k];
                    }
                    LR_BARRIER;
                    for (int bfca_step = 0; bfca_step < bfca_size; bfca_step++) {
                        const int k = (bfca_tile + bfca_step);
                        LR_INDEPENDENT LR_EACH_LANE {
                            const int j = (int)(bfca_strip + bfca_lane * 1);
                            a[i][j] += bfca_reused[bfca_step] * b[k][j] / 1024;
                        }
                    }
                }
            }
        }
    }
)

static void bfca_main_9_on_host(const void *bfca_given, const lr_range *bfca_range, char *const *bfca_arrays, char *bfca_sums)
{
    bfca_main_9(*(const struct bfca_main_9_values *)bfca_given, *bfca_range, bfca_arrays[0], bfca_arrays[1], bfca_sums);
}

/* bfca: the memory that a chunk of its iterations touches. */
static void bfca_main_9_footprint(lr_footprint *bfca_found, const void *bfca_given, char *const *bfca_arrays, long bfca_first, long bfca_end)
{
    const struct bfca_main_9_values bfca_values = *(const struct bfca_main_9_values *)bfca_given;
    const long bfca_i_trips = bfca_values.bfca_i_trips;
    const long bfca_j_trips = bfca_values.bfca_j_trips;
    LR_GLOBAL double (*a)[40] = (LR_GLOBAL double (*)[40])(bfca_arrays[0]);
    LR_GLOBAL double (*b)[40] = (LR_GLOBAL double (*)[40])(bfca_arrays[1]);
    for (long bfca_i_at = bfca_first, bfca_i_at_end = bfca_end; bfca_i_at < bfca_i_at_end; bfca_i_at = lr_next_end(bfca_i_at, bfca_i_at_end)) {
        const int i = bfca_i_at;
        for (long bfca_j_at = 0, bfca_j_at_end = bfca_j_trips; bfca_j_at < bfca_j_at_end; bfca_j_at = lr_next_end(bfca_j_at, bfca_j_at_end)) {
            const int j = bfca_j_at;
            for (long bfca_walk3 = 0, bfca_walk3_end = LR_TRIPS((long)40, 1); bfca_walk3 < bfca_walk3_end; bfca_walk3 = lr_next_end(bfca_walk3, bfca_walk3_end)) {
                const int k = bfca_walk3;
                lr_touch(bfca_found, 1, LR_NO_ROW, &b[i][k], sizeof b[i][k], LR_READ);
                lr_touch(bfca_found, 1, LR_NO_ROW, &b[k][j], sizeof b[k][j], LR_READ);
                lr_touch(bfca_found, 0, LR_NO_ROW, &a[i][j], sizeof a[i][j], LR_READ | LR_WRITE);
            }
        }
    }
}
#pragma GCC diagnostic pop

static lr_kernel bfca_main_9_kernel = {
    "steps.c:5", "bfca_main_9", bfca_main_9_source, 2, 2, 64, LR_DOUBLES | LR_LINEAR | LR_RESIDENT,
    sizeof(struct bfca_main_9_values), 0, bfca_main_9_on_host, bfca_main_9_footprint, 0, 0
};
__attribute__((constructor(101))) static void bfca_main_9_register(void) { lr_register(&bfca_main_9_kernel); }
/* bfca: the loop at steps.c:15 as a kernel. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wparentheses"
LR_SOURCE(bfca_main_15_source,
    struct bfca_main_15_values {
        long bfca_i_trips;
        double bfca_start;
    };
    struct bfca_main_15_sums {
        double most;
    };
    LR_KERNEL void bfca_main_15(struct bfca_main_15_values bfca_values, lr_range bfca_range, LR_GLOBAL char *bfca_memory0, LR_GLOBAL char *bfca_sums)
    {
        const long bfca_i_trips = bfca_values.bfca_i_trips;
        const double bfca_start = bfca_values.bfca_start;
        LR_GLOBAL double *zeros = (LR_GLOBAL double *)(bfca_memory0 + bfca_range.shift[0]);
        double most = bfca_start;
        LR_EACH(0, bfca_i_at, bfca_i_trips) {
            const int i = bfca_i_at;
            if (zeros[i] > most)
                most = zeros[i];
        }
        ((LR_GLOBAL struct bfca_main_15_sums *)bfca_sums)[LR_ITEM(0)].most = most;
    }
)

static void bfca_main_15_on_host(const void *bfca_given, const lr_range *bfca_range, char *const *bfca_arrays, char *bfca_sums)
{
    bfca_main_15(*(const struct bfca_main_15_values *)bfca_given, *bfca_range, bfca_arrays[0], bfca_sums);
}

/* bfca: the memory that a chunk of its iterations touches. */
static void bfca_main_15_footprint(lr_footprint *bfca_found, const void *bfca_given, char *const *bfca_arrays, long bfca_first, long bfca_end)
{
    const struct bfca_main_15_values bfca_values = *(const struct bfca_main_15_values *)bfca_given;
    const long bfca_i_trips = bfca_values.bfca_i_trips;
    const double bfca_start = bfca_values.bfca_start;
    LR_GLOBAL double *zeros = (LR_GLOBAL double *)(bfca_arrays[0]);
    for (long bfca_i_at = bfca_first, bfca_i_at_end = bfca_end; bfca_i_at < bfca_i_at_end; bfca_i_at = lr_next_end(bfca_i_at, bfca_i_at_end)) {
        const int i = bfca_i_at;
        lr_touch(bfca_found, 0, LR_NO_ROW, &zeros[i], sizeof zeros[i], LR_READ);
    }
}
static void bfca_main_15_combine(void *bfca_into, const void *bfca_from)
{
    struct bfca_main_15_sums *bfca_all = bfca_into;
    const struct bfca_main_15_sums *bfca_part = bfca_from;
    if (bfca_part->most > bfca_all->most)
        bfca_all->most = bfca_part->most;
}
#pragma GCC diagnostic pop

static lr_kernel bfca_main_15_kernel = {
    "steps.c:15", "bfca_main_15", bfca_main_15_source, 1, 0, 0, LR_DOUBLES | LR_LINEAR,
    sizeof(struct bfca_main_15_values), sizeof(struct bfca_main_15_sums), bfca_main_15_on_host, bfca_main_15_footprint, bfca_main_15_combine, 0
};
__attribute__((constructor(101))) static void bfca_main_15_register(void) { lr_register(&bfca_main_15_kernel); }
int main(void) {
    double most = -1;
    /* bfca: offloaded as 2 kernels, with the data kept on the device */
    {
        for (int t = 0; t < 3; t++) {
            {
                int bfca_may_launch = lr_is_on() && LR_TRIPS((long)39 - (long)1 + 0, 1) > 0;
                if (bfca_may_launch) {
                    _Static_assert(sizeof *b == 320, "offload this loop again: its kernel was made for another layout");
                    _Static_assert(sizeof *a == 320, "offload this loop again: its kernel was made for another layout");
                    struct bfca_main_6_values bfca_values = {0};
                    char *bfca_arrays[LR_MOST_ARRAYS];
                    long bfca_trips[3] = {1, 1, 1};
                    bfca_values.bfca_i_trips = LR_TRIPS((long)39 - (long)1 + 0, 1);
                    bfca_values.bfca_j_trips = LR_TRIPS((long)40, 1);
                    bfca_arrays[0] = (char *)b;
                    bfca_arrays[1] = (char *)a;
                    bfca_trips[2] *= LR_TRIPS((long)39 - (long)1 + 0, 1);
                    bfca_trips[0] *= LR_TRIPS((long)40, 1);
                    lr_launch(&bfca_main_6_kernel, &bfca_values, bfca_arrays, bfca_trips, 0);
                } else {
                    lr_finish();
                    for (int i = 1; i < 39; i++)
                        for (int j = 0; j < 40; j++)
                            b[i][j] += a[i - 1][j] + a[i + 1][j] + j;
                }
            }
            {
                int bfca_may_launch = lr_is_on() && LR_TRIPS((long)40, 1) > 0;
                if (bfca_may_launch) {
                    _Static_assert(sizeof *a == 320, "offload this loop again: its kernel was made for another layout");
                    _Static_assert(sizeof *b == 320, "offload this loop again: its kernel was made for another layout");
                    struct bfca_main_9_values bfca_values = {0};
                    char *bfca_arrays[LR_MOST_ARRAYS];
                    long bfca_trips[3] = {1, 1, 1};
                    bfca_values.bfca_i_trips = LR_TRIPS((long)40, 1);
                    bfca_values.bfca_j_trips = LR_TRIPS((long)40, 1);
                    bfca_arrays[0] = (char *)a;
                    bfca_arrays[1] = (char *)b;
                    bfca_trips[2] *= LR_TRIPS((long)40, 1);
                    bfca_trips[0] *= LR_TRIPS((long)40, 1);
                    lr_launch(&bfca_main_9_kernel, &bfca_values, bfca_arrays, bfca_trips, 0);
                } else {
                    lr_finish();
                    for (int i = 0; i < 40; i++)
                        for (int j = 0; j < 40; j++)
                            for (int k = 0; k < 40; k++)
                                a[i][j] += b[i][k] * b[k][j] / 1024;
                }
            }
        }
        lr_finish();
    }
    zeros[0] = -2, zeros[1] = -2, zeros[2] = -0.0;
    /* bfca: offloaded as one kernel */
    {
        int bfca_may_launch = lr_is_on() && LR_TRIPS((long)999, 1) > 0;
        if (bfca_may_launch) {
            struct bfca_main_15_values bfca_values = {0};
            char *bfca_arrays[LR_MOST_ARRAYS];
            long bfca_trips[3] = {1, 1, 1};
            bfca_values.bfca_i_trips = LR_TRIPS((long)999, 1);
            bfca_values.bfca_start = most;
            bfca_arrays[0] = (char *)zeros;
            bfca_trips[0] *= LR_TRIPS((long)999, 1);
            struct bfca_main_15_sums bfca_sums;
            bfca_sums.most = most;
            lr_launch(&bfca_main_15_kernel, &bfca_values, bfca_arrays, bfca_trips, &bfca_sums);
            most = bfca_sums.most;
        } else {
            lr_finish();
            for (int i = 0; i < 999; i++)
                if (zeros[i] > most)
                    most = zeros[i];
        }
    }
    printf("%.3f %g\n", a[7][9], most);
}
