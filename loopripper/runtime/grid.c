/* Cuts iterations into work-items and groups, and on a GPU into slices that end before its watchdog bites. */

enum { ITEMS_PER_UNIT = 8, MOST_ROWS_PER_STRIP = 32, MOST_SUMS = 16384, MOST_GROUPS = 65535 };
enum { WARP = 32, GROUP = 256, GROUPS_PER_UNIT = 8, MOST_GROWTH = 8 };
/* A desktop resets a GPU whose kernel takes two seconds. */
#define SLICE_SECONDS 0.25

/* The iterations along each axis. */
typedef struct {
    long first[3], end[3];
} box;

static box box_of(const launch *job, long first, long end) {
    box whole = {{0, 0, 0}, {job->trips[0], job->trips[1], job->trips[2]}};
    whole.first[job->kernel->chunk_axis] = first, whole.end[job->kernel->chunk_axis] = end;
    return whole;
}

static double points_in(const box *it) {
    return (double)(it->end[0] - it->first[0]) * (it->end[1] - it->first[1]) * (it->end[2] - it->first[2]);
}

static long enter_axis(grid *cut, const box *it, int axis) {
    cut->range.first[axis] = it->first[axis], cut->range.end[axis] = it->end[axis];
    return MOST(it->end[axis] - it->first[axis], 1);
}

/* Each work-item has a block of neighbouring iterations. */
static void cut_for_cores(grid *cut, const lr_kernel *kernel, const box *it, int units) {
    long wanted = MOST(units, 1) * ITEMS_PER_UNIT;
    cut->slots = 1;
    for (int axis = 2; axis >= 0; axis--) {
        long count = enter_axis(cut, it, axis), size = divide_up(count, wanted);
        if (kernel->lanes)
            size = axis ? LEAST(size, MOST_ROWS_PER_STRIP) : MOST(LEAST(kernel->lanes, divide_up(count, MOST(units, 1))), 1);
        /* Whole strips, but no more work-items than a driver can count. */
        size *= divide_up(divide_up(count, size), MOST_GROUPS);
        cut->range.block[axis] = size, cut->group[axis] = 1;
        cut->slots *= cut->items[axis] = divide_up(count, size);
        wanted = divide_up(wanted, cut->items[axis]);
    }
}

/* A kernel with lanes shares its loads along axis 0. Where that is short, it is better not to share. */
static int is_narrow(const launch *job) {
    return job->kernel->lanes && job->trips[0] <= WARP / 2 && (double)job->trips[1] * job->trips[2] >= GROUP;
}

/* A group is some warps along axis 0 if that is long, and takes its other members from the other axes. */
static void shape_group(size_t *group, const launch *job, const executor *on, size_t most, int is_alone) {
    const lr_kernel *kernel = job->kernel;
    int is_flat = (kernel->lanes && !is_alone) || (job->trips[1] == 1 && job->trips[2] == 1);
    size_t left = LEAST(most, kernel->sums_bytes > 64 ? WARP : kernel->lanes ? GROUP / 2 : GROUP);
    for (int axis = 0; axis < 3; axis++) {
        size_t wanted = axis && is_flat ? 1 : job->trips[axis];
        if (!axis && (is_flat || wanted > WARP))
            wanted = LEAST(divide_up(wanted, WARP) * WARP, is_flat ? GROUP : 2 * WARP);
        group[axis] = MOST(LEAST(LEAST(wanted, left), on->widest_group[axis]), 1);
        left /= group[axis];
    }
}

/* `cut` has its group. A kernel that spreads its work-items gets just enough groups to fill the device. */
static void cut_for_gpu(grid *cut, const lr_kernel *kernel, const box *it, int units) {
    long wanted = MOST(units, 1) * GROUPS_PER_UNIT;
    int spreads = kernel->flags & LR_SPREADS;
    cut->slots = 1;
    for (int axis = 0; axis < 3; axis++) {
        long count = enter_axis(cut, it, axis), members = cut->group[axis];
        long most = kernel->sums_bytes ? MOST_SUMS : (axis ? MOST_GROUPS : INT_MAX / GROUP) * members;
        long size = spreads ? 1 : divide_up(count, most), groups = divide_up(divide_up(count, size), members);
        if (spreads)
            groups = LEAST(groups, wanted), wanted = divide_up(wanted, groups);
        cut->range.block[axis] = size, cut->items[axis] = groups * members;
        /* In sources that 0.1.0 has patched, each work-item keeps its own sums. */
        cut->slots *= spreads ? groups : groups * members;
    }
}

/* Slices are cut along the axis with the most groups. */
static int axis_of_slices(const box *whole, const size_t *group) {
    int best = 0;
    for (int axis = 1; axis < 3; axis++)
        if ((whole->end[axis] - whole->first[axis]) / group[axis] >= (whole->end[best] - whole->first[best]) / group[best])
            best = axis;
    return best;
}

/* Larger trip counts may mean longer iterations too, so what was learnt on smaller ones is forgotten. */
static void start_pace(record *done, const launch *job) {
    for (int axis = 0; axis < 3; axis++)
        if (job->trips[axis] > done->paced_trips[axis])
            done->paced_trips[axis] = job->trips[axis], done->safe_points = 0;
}

/* Cuts the next slice off `rest`. The first has just one group for each unit. */
static box next_slice(box *rest, int axis, const size_t *group, const record *done, int units) {
    box slice = *rest;
    long left = rest->end[axis] - rest->first[axis], members = group[axis];
    double points = MOST(done->safe_points, (double)units * GROUP), share = points / points_in(rest) * left;
    long count = share >= left ? left : MOST((long)share / members, 1) * members;
    /* More would give each work-item several rows, which its neighbours do not lie beside. */
    count = LEAST(count, axis ? MOST_GROUPS * members : LONG_MAX);
    rest->first[axis] = slice.end[axis] = rest->first[axis] + LEAST(count, left);
    return slice;
}

static void learn_pace(record *done, double points, double seconds) {
    double factor = LEAST(SLICE_SECONDS / MOST(seconds, 1e-9), MOST_GROWTH);
    done->safe_points = factor < MOST_GROWTH ? points * factor : MOST(done->safe_points, points * factor);
}
