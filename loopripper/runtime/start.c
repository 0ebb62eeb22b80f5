/* What generated code calls, and what happens before and after `main`. */

#ifndef LR_CPU_SHARE
#define LR_CPU_SHARE ""
#endif
#define MOST_FOR_A_RANK ((size_t)1 << 30)

/* Launches from the program's own threads take turns. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner;
static int is_on;

void lr_register(lr_kernel *kernel) {
    kernel->state = allocate(1, sizeof *kernel->state);
    kernel->state->number = kernels ? kernels->state->number + 1 : 0;
    kernel->state->next = kernels;
    kernels = kernel;
}

static void warn(const lr_kernel *kernel) {
    static int has_warned;
    if (*problem && !has_warned)
        has_warned = 1, fprintf(stderr, "loopripper: warning: %s: %s, so the CPU takes that work\n", kernel->place, problem);
}

/* Makes the host's memory current, and forgets the devices' copies of it. */
static void recall(lr_kernel *kernel) {
    for (int at = 0; at < lane_count; at++)
        drop_all(&lanes[at]);
    if (kernel)
        warn(kernel);
}

/* A loop has no cancellation point, and the runtime's waits and files must not add one. */
static int defer_cancellation(void) {
    int before;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

void lr_finish(void) {
    int error = errno, cancel_state = defer_cancellation();
    pthread_mutex_lock(&turn);
    recall(NULL);
    pthread_mutex_unlock(&turn);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
}

void lr_launch(lr_kernel *kernel, const void *values, char *const *arrays, const long trips[3], void *sums) {
    launch job = {kernel, values, arrays, {trips[0], trips[1], trips[2]}, 0, 0, NULL};
    int error = errno, cancel_state = defer_cancellation();
    double start = now();
    pthread_mutex_lock(&turn);
    if (kernel->flags & LR_INSPECTS)
        recall(NULL);
    if (trips[0] == LR_RAGGED) {
        lr_footprint found;
        memset(&found, 0, sizeof found);
        inspect(&found, &job, 0, trips[kernel->chunk_axis]);
        job.trips[0] = found.widest;
        forget(&found);
    }
    /* After a fork, the threads of the drivers and of OpenMP are gone. */
    if (getpid() != owner)
        cpu_share = 100, host->on->units = 1;
    if (job.trips[0] && job.trips[1] && job.trips[2])
        run_launch(&job, 0, job.trips[kernel->chunk_axis], 1);
    gather_sums(&job, sums, 0);
    warn(kernel);
    kernel->state->seconds += now() - start;
    pthread_mutex_unlock(&turn);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
}

/* One line for each nest and executor, whichever of the nest's kernels it ran. */
static void report(void) {
    for (const lr_kernel *nest = kernels; nest; nest = nest->state->next)
        for (const lane *own = lanes; own < lanes + lane_count; own++) {
            record sum = {0};
            double all = 0;
            int is_first = !own->is_second && own->on->kind != RANK, is_past = 0;
            for (const lr_kernel *it = kernels; it; it = it->state->next) {
                is_past |= it == nest;
                if (strcmp(it->place, nest->place) != 0)
                    continue;
                is_first &= is_past, all += it->state->seconds;
                for (const lane *same = own; same < lanes + lane_count && same->on == own->on; same++) {
                    const record *done = &it->state->records[same->number];
                    sum.launches += done->launches, sum.iterations += done->iterations, sum.seconds += same->is_second ? 0 : done->seconds;
                }
            }
            char name[sizeof own->on->name];
            for (size_t at = 0; at < sizeof name; at++)
                name[at] = isspace((unsigned char)own->on->name[at]) ? '_' : own->on->name[at];
            if (is_first && sum.launches)
                fprintf(stderr, "loopripper: %s device=%s launches=%ld iterations=%ld number=%d rank=%d seconds=%.6f total=%.6f\n", nest->place, name,
                        sum.launches, sum.iterations, own->on->number, rank, sum.seconds, all);
        }
}

static void stop(void) {
    if (getpid() != owner)
        return;
    if (strcmp(setting("LOOPRIPPER_STATS", "0"), "0") != 0)
        report();
    leave_ranks();
}

static double number_setting(const char *name, const char *text, double otherwise, double most) {
    char *end;
    double value = strtod(text, &end);
    if (*text && (*end || !(value >= 0 && value <= most)))
        fprintf(stderr, "loopripper: warning: %s=%s is ignored: expected a number from 0 to %.0f\n", name, text, most);
    return !*text || *end || !(value >= 0 && value <= most) ? otherwise : value;
}

static int is_listed(const char *list, int number) {
    for (char *end; *list; list = *end ? end + 1 : end)
        if (strtol(list, &end, 10) == number && end != list)
            return 1;
    return 0;
}

static void add_lane(executor *on, int is_second) {
    lane *own = &lanes[lane_count];
    *own = (lane){.on = on, .number = lane_count++, .is_second = is_second};
    int status = on->kind == DEVICE ? open_lane(own) : 0;
    if (status)
        on->is_broken = !note("%s cannot be opened (error %d)", on->name, status);
}

/* Drivers finish a kernel at its first launch, which would spoil the first measure of their speed. */
static void warm_up(lane *own, lr_kernel *kernel) {
    void *built = kernel->state->records[own->number].built, *values = allocate(kernel->values_bytes, 1), *buffers[LR_MOST_ARRAYS + 1] = {0};
    size_t group = own->on->is_gpu ? group_size(own, built) : 1, items[3] = {group, 1, 1};
    launch job = {kernel, values, NULL, {0, 0, 0}, 0, 0, NULL};
    lr_range nothing = {{0}, {0}, {0}, {0}};
    /* A work-item finds its group's start by these. With none, it would take itself to have work. */
    nothing.block[0] = nothing.block[1] = nothing.block[2] = 1;
    void *sums = buffers[kernel->arrays] = create_buffer(own, MOST(kernel->sums_bytes, 1) * group, NULL);
    if (!sums || start_kernel(own, built, &job, &nothing, buffers, items, group) || finish_kernel(own))
        own->on->is_broken = !note("%s cannot run a kernel", own->on->name);
    if (sums)
        release_buffer(own, sums);
    free(values);
}

static void build_all(void) {
    for (lr_kernel *kernel = kernels; kernel; kernel = kernel->state->next) {
        kernel->state->records = allocate(lane_count, sizeof(record));
        for (lane *own = lanes; own < host; own++)
            if (kernel->flags & LR_DOUBLES && !own->on->has_doubles)
                note("%s has no double precision", own->on->name);
            else if (!own->on->is_broken && (kernel->state->records[own->number].built = build(own, kernel)))
                warm_up(own, kernel);
    }
}

/* OpenMP may have bound this thread to one of its places. Gives it all of them, and says whether it did. */
static int unbind(cpu_set_t *bound) {
    if (omp_get_proc_bind() == omp_proc_bind_false || sched_getaffinity(0, sizeof *bound, bound) != 0)
        return 0;
    cpu_set_t all = *bound;
    for (int place = 0; place < omp_get_num_places(); place++) {
        int cores[omp_get_place_num_procs(place) + 1];
        omp_get_place_proc_ids(place, cores);
        for (int at = 0; at < omp_get_place_num_procs(place); at++)
            CPU_SET(cores[at], &all);
    }
    return sched_setaffinity(0, sizeof all, &all) == 0;
}

static void start(void) {
    static executor devices[MOST_DEVICES], own = {.name = "host", .kind = HOST};
    const char *share = setting("LOOPRIPPER_CPU_SHARE", LR_CPU_SHARE), *wanted = setting("LOOPRIPPER_DEVICES", NULL);
    /* Some drivers call rand, and the program must still get its own numbers. */
    static int32_t own_numbers[32];
    char *programs_numbers = initstate(1, (char *)own_numbers, sizeof own_numbers);
    /* The threads that MPI and the drivers start inherit this mask, and these cores. */
    sigset_t programs_mask;
    cpu_set_t programs_cores;
    block_signals(&programs_mask);
    int error = errno, was_bound = unbind(&programs_cores), others = join_ranks();
    is_on = !wanted || strcmp(wanted, "none") != 0;
    is_share_given = *share != 0;
    cpu_share = strcmp(share, "measured") == 0 ? MEASURED : number_setting("LOOPRIPPER_CPU_SHARE", share, MEASURED, 100);
    size_t cap = number_setting("LOOPRIPPER_MEMORY", setting("LOOPRIPPER_MEMORY", ""), 1e18, 1e18);
    int count = kernels && is_on && cpu_share < 100 ? find_devices(devices) : 0;
    lanes = allocate(2 * count + 1 + others, sizeof *lanes);
    for (executor *device = devices; device < devices + count; device++) {
        device->number = device - devices, device->memory = LEAST(device->memory, cap);
        if (strcmp(setting("LOOPRIPPER_AS_GPU", "0"), "0") != 0)
            device->is_gpu = 1, device->shares_memory = 0;
        for (int second = 0; second <= !device->shares_memory && !device->is_broken && (!wanted || is_listed(wanted, device->number)); second++)
            add_lane(device, second);
    }
    if (count && !lane_count)
        note("LOOPRIPPER_DEVICES names no device");
    host = &lanes[lane_count], own.units = bfca_gate_quota();
    add_lane(&own, 0);
    for (int number = 1; number <= others; number++) {
        executor *other = allocate(1, sizeof *other);
        *other = (executor){.kind = RANK, .number = number, .memory = MOST_FOR_A_RANK, .largest_buffer = MOST_FOR_A_RANK};
        sprintf(other->name, "rank %d", number);
        add_lane(other, 0);
    }
    build_all();
    pthread_sigmask(SIG_SETMASK, &programs_mask, NULL);
    if (was_bound)
        sched_setaffinity(0, sizeof programs_cores, &programs_cores);
    if (rank) {
        serve(recall);
        stop();
        _exit(0);
    }
    atexit(stop);
    setstate(programs_numbers);
    errno = error;
}

/* The file of the shared library that holds this runtime, or null if the program itself does. */
static const char *own_library(void) {
    Dl_info info;
    struct link_map *map = NULL;
    return dladdr1(&is_on, &info, (void **)&map, RTLD_DL_LINKMAP) && map && *map->l_name ? map->l_name : NULL;
}

int lr_is_on(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int cancel_state = defer_cancellation();
    pthread_once(&once, start);
    pthread_setcancelstate(cancel_state, NULL);
    return is_on;
}

/* After the kernels have registered, and before the program's own constructors. A library waits for its first
 * launch: a driver cannot start while the loader holds its lock, and the tools that it runs may preload that library. */
__attribute__((constructor(102))) static void load(void) {
    const char *library = own_library();
    owner = getpid();
#ifndef LR_MPI
    if (library) {
        /* The threads outlive a `dlclose`, so their code must. */
        dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        return;
    }
#endif
    (void)library;
    lr_is_on();
}
