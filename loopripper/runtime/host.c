/* Runs a chunk on the host's threads, and keeps each chunk's reductions. */

/* Merges the results of some work-items, in their order. With `is_fresh`, `sums` has no value yet. */
static void merge_sums(const lr_kernel *kernel, char *sums, int is_fresh, const char *parts, size_t count) {
    for (size_t at = 0; kernel->sums_bytes && at < count; at++)
        if (is_fresh && !at)
            memcpy(sums, parts, kernel->sums_bytes);
        else
            kernel->combine(sums, parts + at * kernel->sums_bytes);
}

static void keep_sums(launch *job, long first, const char *sums) {
    size_t bytes = job->kernel->sums_bytes;
    if (!bytes || job->is_replay)
        return;
    part *own = allocate(1, sizeof *own + bytes), **place = &job->parts;
    memcpy(own->sums, sums, bytes);
    pthread_mutex_lock(&bookkeeping);
    while (*place && (*place)->first < first)
        place = &(*place)->next;
    own->first = first, own->next = *place, *place = own;
    pthread_mutex_unlock(&bookkeeping);
}

static void gather_sums(launch *job, void *sums, int is_fresh) {
    for (part *next; job->parts; job->parts = next, is_fresh = 0) {
        merge_sums(job->kernel, sums, is_fresh, job->parts->sums, 1);
        next = job->parts->next;
        free(job->parts);
    }
}

static void run_on_host(launch *job, long first, long end) {
    const lr_kernel *kernel = job->kernel;
    box whole = box_of(job, first, end);
    grid cut = {0};
    cut_for_cores(&cut, kernel, &whole, host->on->units);
    char *sums = allocate(kernel->sums_bytes ? cut.slots : 0, kernel->sums_bytes);
#pragma omp parallel num_threads(host->on->units)
    {
        /* The team outlives the launch. */
        static _Thread_local int has_blocked;
        if (omp_get_thread_num() && !has_blocked)
            has_blocked = 1, block_signals(NULL);
        thread_bins bins[LR_MOST_ARRAYS];
        char *arrays[LR_MOST_ARRAYS];
        for (int at = 0; at < kernel->arrays; at++) {
            arrays[at] = histogram_of(job, at) ? (char *)&bins[at] : job->arrays[at];
            if (histogram_of(job, at))
                open_bins(&bins[at], histogram_of(job, at), job->is_replay ? NULL : job->arrays[at]);
        }
#pragma omp for schedule(dynamic) nowait
        for (size_t item = 0; item < cut.slots; item++) {
            lr_range own = cut.range;
            size_t rest = item;
            for (int axis = 0; axis < 3; rest /= cut.items[axis++])
                own.first[axis] += rest % cut.items[axis] * cut.range.block[axis];
            kernel->run(job->values, &own, arrays, sums + item * kernel->sums_bytes);
        }
        for (int at = 0; at < kernel->arrays; at++)
            if (histogram_of(job, at))
                close_bins(&bins[at]);
    }
    merge_sums(kernel, sums, 0, sums + kernel->sums_bytes, cut.slots - 1);
    keep_sums(job, first, sums);
    free(sums);
}
