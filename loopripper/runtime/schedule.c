/* Hands a launch's iterations to the lanes, each according to the speed that it has shown. */

/* A first chunk, whose time tells the speed, is this part of a fair share. No chunk is much smaller. */
enum { FIRST_PART = 8 };
#define MEASURED (-1)

static lane *lanes, *host;
static int lane_count;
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
    long first, end;
    size_t budget;
    int takes_more, has_thread;
    pthread_t thread;
} worker;

static int run_on_rank(lane *own, launch *job, const lr_footprint *found, long first, long end);

static record *record_of(const launch *job, const lane *own) { return &job->kernel->state->records[own->number]; }

static int fits(lr_footprint *found, const lane *own, const launch *job, long first, long end, size_t budget) {
    /* A device on the host's own cores writes only what the kernel does. */
    int is_exact = own->on->shares_memory && !own->on->is_gpu;
    inspect(found, job, first, end);
    lay_out(found, own->on->kind == RANK ? ~0u : job->is_split && !is_exact ? job->entangled : 0, !is_exact);
    return !found->is_unusable && found->all_bytes <= budget && found->largest <= own->on->largest_buffer;
}

/* The most iterations from `first` that fit, with their footprint. The search starts at a guess. */
static long longest_fit(lr_footprint *found, const worker *it, long first, long most, long guess) {
    long good = 0, bad = most + 1, tried = LEAST(guess, most), last = 0;
    for (int round = 0; bad - good > 1; round++) {
        last = tried;
        *(fits(found, it->own, it->from->job, first, first + tried, it->budget) ? &good : &bad) = tried;
        tried = round == 0 && good ? good + 1 : good + (bad - good) / 2;
    }
    if (good && good != last)
        fits(found, it->own, it->from->job, first, first + good, it->budget);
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
            long first = it->first, left = it->end - first;
            count = own == host || own->on->is_broken ? 0 : longest_fit(&found, it, first, left, guess);
            guess = count && count < left ? count : guess;
            if (!count && own != host && !own->on->is_broken)
                note("not even one iteration fits the memory of %s", own->on->name);
            if (!count || !(own->on->kind == RANK ? run_on_rank(own, job, &found, first, first + count) : run_on_device(own, job, &found, first, first + count, it->budget))) {
                drop_all(own);
                run_on_host((own = host)->on, job, first, first + (count = left));
            }
            count_work(job, own, count, start);
        }
    while (it->takes_more && take(it));
    forget(&found);
    return NULL;
}

/* A time loop stays on one device that needs copies, where its data can stay too. */
static int choose_workers(worker *workers, const launch *job, int has_ranks) {
    int count = 0, has_cpu_device = 0, has_local = 0;
    for (lane *own = lanes; own < lanes + lane_count && cpu_share < 100; own++) {
        const executor *on = own->on;
        if (on->kind == RANK ? !has_ranks : on->is_broken || own->is_second || !record_of(job, own)->built)
            continue;
        workers[count++] = (worker){.own = own, .budget = on->memory, .takes_more = 1};
        has_local |= on->kind == DEVICE, has_cpu_device |= on->kind == DEVICE && !on->is_gpu;
        if (job->kernel->flags & LR_RESIDENT && on->kind == DEVICE && !on->shares_memory && !is_share_given && count == 1)
            return count;
    }
    /* Unless it is asked to, the host does not compete with a device for its own cores. */
    if (!has_local || cpu_share > 0 || (cpu_share == MEASURED && (is_share_given || !has_cpu_device)))
        workers[count++] = (worker){.own = host, .takes_more = cpu_share == MEASURED || !has_local};
    return count;
}

static void run_launch(launch *job, long first, long end, int has_ranks) {
    worker *workers = allocate(lane_count + 1, sizeof *workers);
    pool from = {job, first, end, 1, workers, choose_workers(workers, job, has_ranks)};
    lr_footprint found;
    memset(&found, 0, sizeof found);
    job->is_split = 0;
    int is_whole = from.count == 1 && (workers->own == host || fits(&found, workers->own, job, first, end, workers->budget));
    if (!is_whole || workers->own == host)
        for (int at = 0; at < lane_count; at++)
            drop_all(&lanes[at]);
    if (!is_whole) {
        job->is_split = 1, job->entangled = entangled_arrays(job, first, end);
        for (int at = from.count - 1; at >= 0; at--) {
            lane *second = workers[at].own + 1;
            if (second < lanes + lane_count && second->is_second && record_of(job, second)->built && fits(&found, second, job, first, first + 1, second->on->memory / 2))
                workers[at].budget /= 2, workers[from.count] = workers[at], workers[from.count++].own = second;
        }
    }
    from.least = divide_up(end - first, from.count * FIRST_PART);
    for (worker *it = workers; it < workers + from.count; it++)
        if (!it->takes_more)
            it->first = from.next, it->end = from.next += (end - first) * (cpu_share / 100) + 0.5;
    int takers = 0, is_one_device = 1;
    for (worker *it = workers; it < workers + from.count; it++)
        takers += it->takes_more, is_one_device &= !it->takes_more || it->own->on == workers->own->on;
    /* One device takes as few chunks as it can, and several start with small ones. */
    long size = is_one_device ? divide_up(end - from.next, MOST(takers, 1)) : from.least;
    for (worker *it = workers; it < workers + from.count; it++) {
        it->from = &from;
        if (it->takes_more)
            it->first = from.next, it->end = from.next = LEAST(from.next + size, end);
    }
    forget(&found);

    /* The host's share runs on this thread, whose OpenMP team is there already. */
    worker *mine = workers;
    for (worker *it = workers; it < workers + from.count; it++)
        mine = it->own == host ? it : mine;
    for (worker *it = workers; it < workers + from.count; it++)
        it->has_thread = it != mine && pthread_create(&it->thread, NULL, work, it) == 0;
    for (worker *it = workers; it < workers + from.count; it++)
        if (!it->has_thread)
            work(it);
    for (worker *it = workers; it < workers + from.count; it++) {
        if (it->has_thread)
            pthread_join(it->thread, NULL);
        if (job->is_split || it->own->on->shares_memory || !(job->kernel->flags & LR_RESIDENT))
            drop_all(it->own);
    }
    free(workers);
}

/* With `is_fresh`, `sums` has no value yet. */
static void gather_sums(launch *job, void *sums, int is_fresh) {
    for (part *next; job->parts; job->parts = next, is_fresh = 0) {
        if (is_fresh)
            memcpy(sums, job->parts->sums, job->kernel->sums_bytes);
        else
            job->kernel->combine(sums, job->parts->sums);
        next = job->parts->next;
        free(job->parts);
    }
}
