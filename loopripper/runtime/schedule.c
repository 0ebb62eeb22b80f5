/* Hands a launch's iterations to the lanes, each according to the speed that it has shown. */

/* A first chunk, whose time tells the speed, is this part of a fair share. No chunk is much smaller. */
enum { FIRST_PART = 8 };
/* A launch with more data than a few of these is cut, so that copies and kernels overlap. */
enum { OVERLAPPED_BYTES = 32 * MIB, MOST_OVERLAPPED = 64 };
#define MEASURED (-1)

/* The host's percentage of the iterations, or MEASURED. */
static double cpu_share;
static int is_share_given;

typedef struct {
    launch *job;
    long next, end, least;
    struct worker *workers;
    int count;
} pool;

typedef struct worker {
    pool *from;
    lane *own;
    long first, end, longest;
    /* How many workers share its device's memory. */
    int sharers, takes_more, has_thread;
    pthread_t thread;
} worker;

static outcome run_on_rank(lane *own, launch *job, const lr_footprint *found, long first, long end);

/* The most iterations from `first` that fit, with their footprint. The search starts at a guess. */
static long longest_fit(lr_footprint *found, const worker *it, long first, long most, long guess) {
    size_t budget = it->own->on->memory / it->sharers;
    long good = 0, bad = most + 1, tried = LEAST(guess, most), last = 0;
    for (int round = 0; bad - good > 1; round++) {
        last = tried;
        *(fits(found, it->own, it->from->job, first, first + tried, budget) ? &good : &bad) = tried;
        tried = round == 0 && good ? good + 1 : good + (bad - good) / 2;
    }
    if (good && good != last)
        fits(found, it->own, it->from->job, first, first + good, budget);
    return good;
}

static void count_work(const launch *job, const lane *own, long iterations, double start) {
    pthread_mutex_lock(&bookkeeping);
    record *done = record_of(job, own);
    done->launches++, done->iterations += iterations, done->seconds += now() - start;
    pthread_mutex_unlock(&bookkeeping);
}

static double speed(const launch *job, const lane *own) {
    const record *done = record_of(job, own);
    return done->iterations / (done->seconds + 1e-9);
}

/* Half of its share of what is left, so that all end at about the same time. */
static int take(worker *it) {
    pool *from = it->from;
    double all = 1e-9;
    pthread_mutex_lock(&bookkeeping);
    for (int at = 0; at < from->count; at++)
        all += from->workers[at].takes_more ? speed(from->job, from->workers[at].own) : 0;
    long left = from->end - from->next, share = left * (speed(from->job, it->own) / all) / 2;
    it->first = from->next, it->end = from->next += LEAST(MOST(share, from->least), left);
    pthread_mutex_unlock(&bookkeeping);
    return it->first < it->end;
}

/* Runs the worker's next chunk on its device or rank. Returns its iterations, or 0 if the host must take over. */
static long run_next(worker *it, lr_footprint *found, long *guess) {
    lane *own = it->own;
    long most = LEAST(it->end - it->first, it->longest);
    while (!own->on->is_broken) {
        long count = longest_fit(found, it, it->first, most, *guess);
        if (!count)
            return note("not even one iteration fits the memory of %s", own->on->name);
        *guess = count < most ? count : *guess;
        outcome result = (own->on->kind == RANK ? run_on_rank : run_on_device)(own, it->from->job, found, it->first, it->first + count);
        if (result != TRY_AGAIN)
            return result == DONE ? count : 0;
    }
    return 0;
}

static void *work(void *argument) {
    worker *it = argument;
    launch *job = it->from->job;
    lr_footprint found;
    long guess = LONG_MAX;
    memset(&found, 0, sizeof found);
    do
        for (long count; it->first < it->end; it->first += count) {
            lane *own = it->own;
            double start = now();
            if (own == host || !(count = run_next(it, &found, &guess))) {
                discard(own), own = host;
                run_on_host(job, it->first, it->first + (count = it->end - it->first));
            }
            count_work(job, own, count, start);
        }
    while (it->takes_more && take(it));
    discard(it->own);
    forget(&found);
    return NULL;
}

static int can_run(const launch *job, const lane *own) { return own->on->kind == DEVICE && !own->on->is_broken && record_of(job, own)->built; }

static int choose_workers(worker *workers, const launch *job, int has_ranks) {
    int count = 0, has_cpu_device = 0, has_local = 0;
    for (lane *own = lanes; own < lanes + lane_count && cpu_share < 100; own++) {
        const executor *on = own->on;
        if (on->kind == RANK ? !has_ranks : own->is_second || !can_run(job, own))
            continue;
        workers[count++] = (worker){.own = own, .longest = LONG_MAX, .sharers = 1, .takes_more = 1};
        has_local |= on->kind == DEVICE, has_cpu_device |= on->kind == DEVICE && !on->is_gpu;
    }
    /* Unless it is asked to, the host does not compete with a device for its own cores. */
    if (!has_local || cpu_share > 0 || (cpu_share == MEASURED && (is_share_given || !has_cpu_device)))
        workers[count++] = (worker){.own = host, .takes_more = cpu_share == MEASURED || !has_local};
    return count;
}

/* A time loop stays on the best device that needs copies, where its data can stay too. Null if there is none. */
static lane *keeper(const launch *job) {
    lane *best = NULL;
    for (lane *own = lanes; own < host && (cpu_share == 0 || (cpu_share == MEASURED && !is_share_given)); own++)
        if (!own->is_second && !own->on->shares_memory && can_run(job, own) && (!best || own->on->power > best->on->power))
            best = own;
    return best;
}

/* The footprint of a whole launch. Walking rows or index arrays may take longer than the kernel does, and while data is
 * kept those do not change. A kernel has two of these, for pointers that are swapped. */
typedef struct remembered {
    lr_footprint found;
    long epoch, trips[3];
    const lane *own;
    char *arrays[LR_MOST_ARRAYS], *values;
} remembered;

static long epoch = 1;

/* For when the host may look at the data, or change it. */
static void give_back(void) {
    for (int at = 0; at < lane_count; at++)
        recall(&lanes[at]);
    epoch++;
}

/* Null if it does not fit. */
static const lr_footprint *whole_footprint(const launch *job, const lane *own, long first, long end) {
    const lr_kernel *kernel = job->kernel;
    size_t array_bytes = kernel->arrays * sizeof *job->arrays;
    if (!kernel->state->footprints)
        kernel->state->footprints = allocate(2, sizeof(remembered));
    remembered *both = kernel->state->footprints;
    for (remembered *it = both; it < both + 2; it++)
        if (it->epoch == epoch && it->own == own && it->found.all_bytes <= own->on->memory && !memcmp(it->trips, job->trips, sizeof it->trips)
            && !memcmp(it->arrays, job->arrays, array_bytes) && !memcmp(it->values, job->values, kernel->values_bytes))
            return &it->found;
    remembered *it = both[0].epoch == epoch && memcmp(both[0].arrays, job->arrays, array_bytes) ? &both[1] : &both[0];
    it->values = it->values ? it->values : allocate(kernel->values_bytes, 1);
    memcpy(it->trips, job->trips, sizeof it->trips), memcpy(it->arrays, job->arrays, array_bytes), memcpy(it->values, job->values, kernel->values_bytes);
    int does_fit = fits(&it->found, own, job, first, end, own->on->memory);
    it->own = own, it->epoch = does_fit && job->is_kept ? epoch : 0;
    return does_fit ? &it->found : NULL;
}

/* The most iterations of a chunk, if each half of the launch has about half of much data. */
static long overlapped_chunk(const launch *job, const lane *own, long first, long end) {
    lr_footprint found;
    if (own->on->shares_memory || own->on->kind != DEVICE || !(job->kernel->flags & LR_LINEAR) || end - first < 2)
        return LONG_MAX;
    memset(&found, 0, sizeof found);
    fits(&found, own, job, first, end, 0);
    size_t all = found.all_bytes, half = all;
    if (all >= 2 * OVERLAPPED_BYTES)
        fits(&found, own, job, first, first + (end - first) / 2, 0), half = found.all_bytes;
    forget(&found);
    return half < all * 0.6 ? divide_up(end - first, LEAST(all / OVERLAPPED_BYTES, MOST_OVERLAPPED)) : LONG_MAX;
}

/* Runs all of a launch as one chunk. Returns 0 if that cannot be done. */
static int run_whole(launch *job, lane *own, long first, long end) {
    double start = now();
    for (int at = 0; at < lane_count; at++)
        if (&lanes[at] != own)
            recall(&lanes[at]);
    outcome result = TRY_AGAIN;
    while (result == TRY_AGAIN && !own->on->is_broken) {
        const lr_footprint *found = whole_footprint(job, own, first, end);
        job->is_kept &= !own->on->shares_memory;
        result = found ? run_on_device(own, job, found, first, end) : REFUSED;
    }
    if (result == DONE)
        count_work(job, own, end - first, start);
    if (result != DONE || !job->is_kept)
        recall(own);
    return result == DONE;
}

/* A device that needs copies gets a second worker, if half its memory is enough. */
static void add_second_lanes(pool *from, long first) {
    lr_footprint found;
    memset(&found, 0, sizeof found);
    for (int at = from->count - 1; at >= 0; at--) {
        worker *it = &from->workers[at];
        lane *second = it->own + 1;
        if (second >= host || !second->is_second || !can_run(from->job, second) || !fits(&found, second, from->job, first, first + 1, second->on->memory / 2))
            continue;
        it->sharers = 2, it->longest = overlapped_chunk(from->job, second, first, from->end);
        from->workers[from->count] = *it, from->workers[from->count++].own = second;
    }
    forget(&found);
}

/* One device takes as few chunks as it can, and several start with small ones. */
static void deal_first_chunks(pool *from) {
    worker *workers = from->workers, *workers_end = workers + from->count;
    long all = from->end - from->next;
    int takers = 0, is_one_device = 1;
    from->least = divide_up(all, from->count * FIRST_PART);
    for (worker *it = workers; it < workers_end; it++) {
        it->from = from;
        takers += it->takes_more, is_one_device &= !it->takes_more || it->own->on == workers->own->on;
        if (!it->takes_more)
            it->first = from->next, it->end = from->next += all * (cpu_share / 100) + 0.5;
    }
    long size = is_one_device ? divide_up(from->end - from->next, MOST(takers, 1)) : from->least;
    for (worker *it = workers; it < workers_end; it++)
        if (it->takes_more)
            it->first = from->next, it->end = from->next = LEAST(from->next + size, from->end);
}

/* The host's share runs on this thread, whose OpenMP team is there already. */
static void run_workers(pool *from) {
    worker *workers = from->workers, *workers_end = workers + from->count, *mine = workers;
    sigset_t programs_mask;
    for (worker *it = workers; it < workers_end; it++)
        mine = it->own == host ? it : mine;
    block_signals(&programs_mask);
    for (worker *it = workers; it < workers_end; it++)
        it->has_thread = it != mine && pthread_create(&it->thread, NULL, work, it) == 0;
    pthread_sigmask(SIG_SETMASK, &programs_mask, NULL);
    for (worker *it = workers; it < workers_end; it++)
        if (!it->has_thread)
            work(it);
    for (worker *it = workers; it < workers_end; it++)
        if (it->has_thread)
            pthread_join(it->thread, NULL);
}

static void run_launch(launch *job, long first, long end, int has_ranks) {
    worker workers[lane_count + 1];
    for (lane *own = lanes; own < host && cpu_share < 100; own++)
        restore_memory(own);
    pool from = {job, first, end, 1, workers, choose_workers(workers, job, has_ranks)};
    lane *only = job->is_kept ? keeper(job) : NULL;
    if (!only && from.count == 1 && workers->own != host && overlapped_chunk(job, workers->own, first, end) == LONG_MAX)
        only = workers->own;
    if (only && run_whole(job, only, first, end))
        return;
    give_back();
    job->is_kept = 0, from.count = choose_workers(workers, job, has_ranks);
    if (from.count > 1 || workers->own != host) {
        job->is_split = 1, job->entangled = entangled_arrays(job, first, end);
        add_second_lanes(&from, first);
    }
    /* One worker's chunks follow each other. */
    job->entangled = from.count > 1 ? job->entangled : 0;
    deal_first_chunks(&from);
    run_workers(&from);
}
