/* What generated code calls, and what happens before and after `main`. */

#ifndef LR_CPU_SHARE
#define LR_CPU_SHARE ""
#endif
#define MOST_FOR_A_RANK ((size_t)1 << 30)

/* Launches from the program's own threads take turns. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner;
static int is_on;
/* Whether this thread is in code that is proved to keep away from the data of the kernels that it launches. */
static _Thread_local int is_keeping;
static pthread_t last_thread;
static const lr_kernel *last_kernel;

void lr_register(lr_kernel *kernel) {
    kernel->state = allocate(1, sizeof *kernel->state);
    kernel->state->number = kernels ? kernels->state->number + 1 : 0;
    kernel->state->next = kernels;
    kernels = kernel;
}

static void warn(const lr_kernel *kernel) {
    static int has_warned;
    if (!*problem || has_warned || !kernel)
        return;
    has_warned = 1;
    fprintf(stderr, "loopripper: warning: %s: %s, so the CPU takes that work\n", kernel->place, problem);
    if (build_log && *build_log)
        fprintf(stderr, "%s%s", build_log, build_log[strlen(build_log) - 1] == '\n' ? "" : "\n");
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
    give_back();
    warn(last_kernel);
    pthread_mutex_unlock(&turn);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
}

int lr_keep(int keeps) {
    int was_keeping = is_keeping;
    is_keeping = keeps;
    if (was_keeping && !keeps)
        lr_finish();
    return was_keeping;
}

void lr_launch(lr_kernel *kernel, const void *values, char *const *arrays, const long trips[3], void *sums) {
    launch job = {.kernel = kernel, .values = values, .arrays = arrays, .trips = {trips[0], trips[1], trips[2]}};
    int error = errno, cancel_state = defer_cancellation();
    double start = now();
    pthread_mutex_lock(&turn);
    /* Sources that 0.1.0 has patched have the flag, and their proof does not cover what a footprint reads. */
    job.is_kept = is_keeping || kernel->flags & LR_RESIDENT;
    if (!job.is_kept || !pthread_equal(last_thread, pthread_self()) || (kernel->flags & LR_INSPECTS && !is_keeping))
        give_back();
    last_thread = pthread_self(), last_kernel = kernel;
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
        run_launch(&job, 0, job.trips[kernel->chunk_axis], !(kernel->flags & LR_TALLIES));
    gather_sums(&job, sums, 0);
    warn(kernel);
    kernel->state->seconds += now() - start;
    pthread_mutex_unlock(&turn);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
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
    else if (on->kind == DEVICE)
        on->memory = LEAST(on->memory, free_memory(own));
}

/* Drivers finish a kernel at its first launch, which would spoil the first measure of their speed. */
static void warm_up(lane *own, lr_kernel *kernel) {
    void *values = allocate(kernel->values_bytes, 1), *handles[LR_MOST_ARRAYS + 1] = {0};
    launch job = {.kernel = kernel, .values = values};
    /* A work-item finds its group's start by its block. With none, it would take itself to have work. */
    grid nothing = {.range.block = {1, 1, 1}, .items = {1, 1, 1}, .group = {1, 1, 1}};
    buffer sums;
    int status = take_buffer(own, &sums, MOST(kernel->sums_bytes, 1));
    handles[kernel->arrays] = sums.handle;
    status = status ? status : start_kernel(own, record_of(&job, own)->built, &job, &nothing, handles);
    status = finish(own, status);
    if (status && !is_shortage(status))
        own->on->is_broken = !note("%s cannot run a kernel (error %d)", own->on->name, status);
    return_buffer(own, &sums);
    free(values);
}

static void build_all(void) {
    for (lr_kernel *kernel = kernels; kernel; kernel = kernel->state->next) {
        kernel->state->records = allocate(lane_count, sizeof(record));
        for (lane *own = lanes; own < host; own++)
            if (kernel->flags & LR_DOUBLES && !own->on->has_doubles)
                note("%s has no double precision", own->on->name);
            else if (!own->on->is_broken && (kernel->state->records[own->number].built = build(own, kernel, 0)))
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
    char *programs_numbers = borrow_numbers();
    /* The threads that MPI and the drivers start inherit this mask, and these cores. */
    sigset_t programs_mask;
    cpu_set_t programs_cores;
    block_signals(&programs_mask);
    int error = errno, was_bound = unbind(&programs_cores), others = join_ranks(), cores = take_idle_cores();
    is_on = !wanted || strcmp(wanted, "none") != 0;
    is_share_given = *share != 0;
    cpu_share = strcmp(share, "measured") == 0 ? MEASURED : number_setting("LOOPRIPPER_CPU_SHARE", share, MEASURED, 100);
    size_t cap = number_setting("LOOPRIPPER_MEMORY", setting("LOOPRIPPER_MEMORY", ""), 1e18, 1e18);
    int count = kernels && is_on && cpu_share < 100 ? find_devices(devices) : 0;
    lanes = allocate(2 * count + 1 + others, sizeof *lanes);
    for (executor *device = devices; device < devices + count; device++) {
        device->number = device - devices, device->most_memory = device->memory = LEAST(device->memory, cap);
        if (strcmp(setting("LOOPRIPPER_AS_GPU", "0"), "0") != 0)
            device->is_gpu = 1, device->shares_memory = 0;
        for (int second = 0; second <= !device->shares_memory && !device->is_broken && (!wanted || is_listed(wanted, device->number)); second++)
            add_lane(device, second);
    }
    if (count && !lane_count)
        note("LOOPRIPPER_DEVICES names no device");
    host = &lanes[lane_count], own.units = bfca_gate_quota();
    /* OpenMP has counted the cores already. */
    if (cores && !getenv("OMP_NUM_THREADS"))
        omp_set_num_threads(cores), own.units = bfca_gate_quota();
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
    return_numbers(programs_numbers);
    if (rank) {
        serve(warn);
        stop();
        _exit(0);
    }
    atexit(stop);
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
