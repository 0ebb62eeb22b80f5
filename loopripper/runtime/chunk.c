/* Runs one chunk: on the host's threads, or on a device by fill, push, kernel, pull and unpack. */

enum { ITEMS_PER_UNIT = 8, MOST_ROWS_PER_STRIP = 32, MOST_SUMS = 16384, MOST_GROUPS = 65535 };

static long divide_up(long count, long by) { return (count + by - 1) / by; }

/* Cuts the chunk into work-items, and returns how many there are along each axis. */
static void shape(lr_range *range, size_t *items, const launch *job, long first, long end, const executor *on) {
    const lr_kernel *kernel = job->kernel;
    long wanted = MOST(on->units, 1) * ITEMS_PER_UNIT;
    for (int axis = 2; axis >= 0; axis--) {
        range->first[axis] = axis == kernel->chunk_axis ? first : 0;
        range->end[axis] = axis == kernel->chunk_axis ? end : job->trips[axis];
        long count = MOST(range->end[axis] - range->first[axis], 1), size = divide_up(count, wanted);
        if (on->is_gpu)
            size = divide_up(count, kernel->sums_bytes ? MOST_SUMS : axis ? MOST_GROUPS : LONG_MAX / 2);
        else if (kernel->lanes)
            size = axis ? LEAST(size, MOST_ROWS_PER_STRIP) : MOST(LEAST(kernel->lanes, divide_up(count, MOST(on->units, 1))), 1);
        /* Whole strips, but no more work-items than a driver can count. */
        if (!on->is_gpu)
            size *= divide_up(divide_up(count, size), MOST_GROUPS);
        range->block[axis] = size, items[axis] = divide_up(count, size);
        wanted = divide_up(wanted, items[axis]);
    }
}

static void keep_sums(launch *job, long first, const char *sums, size_t count) {
    size_t bytes = job->kernel->sums_bytes;
    part *own = allocate(1, sizeof *own + bytes), **place = &job->parts;
    memcpy(own->sums, sums, bytes);
    for (size_t at = 1; at < count; at++)
        job->kernel->combine(own->sums, sums + at * bytes);
    pthread_mutex_lock(&bookkeeping);
    while (*place && (*place)->first < first)
        place = &(*place)->next;
    own->first = first, own->next = *place, *place = own;
    pthread_mutex_unlock(&bookkeeping);
}

static void run_on_host(const executor *host, launch *job, long first, long end) {
    lr_range whole = {{0}, {0}, {0}, {0}};
    size_t items[3], bytes = job->kernel->sums_bytes;
    shape(&whole, items, job, first, end, host);
    long count = items[0] * items[1] * items[2];
    char *sums = allocate(bytes ? count : 0, bytes);
#pragma omp parallel num_threads(host->units)
    {
        /* The team outlives the launch. */
        static _Thread_local int has_blocked;
        if (omp_get_thread_num() && !has_blocked)
            has_blocked = 1, block_signals(NULL);
#pragma omp for schedule(dynamic) nowait
        for (long item = 0; item < count; item++) {
            lr_range own = whole;
            long rest = item;
            for (int axis = 0; axis < 3; rest /= items[axis++])
                own.first[axis] += rest % items[axis] * whole.block[axis];
            job->kernel->run(job->values, &own, job->arrays, sums + item * bytes);
        }
    }
    if (bytes)
        keep_sums(job, first, sums, count);
    free(sums);
}

/* A copy keeps the alignment of the original. */
static size_t offset_in(const lane *own, const block *copy, uintptr_t address) {
    return address - copy->held.start + (own->on->shares_memory ? 0 : copy->held.start % ALIGNMENT);
}

static void write_back(lane *own, block *copy) {
    size_t offset = offset_in(own, copy, copy->dirty.start), bytes = length(copy->dirty);
    int status = !bytes ? 0 : own->on->shares_memory ? publish(own, copy->buffer, offset, bytes) : pull(own, copy->buffer, offset, bytes, (void *)copy->dirty.start);
    if (status)
        fail("the results cannot be read", own->on->name, status);
    copy->dirty = (span){0, 0};
}

static void drop(lane *own, int at) {
    write_back(own, &own->blocks[at]);
    release_buffer(own, own->blocks[at].buffer);
    own->blocks[at] = own->blocks[--own->block_count];
}

static void drop_all(lane *own) {
    while (own->block_count)
        drop(own, 0);
}

static block *block_of(lane *own, span wanted) {
    for (int at = 0; at < own->block_count; at++)
        if (holds(own->blocks[at].held, wanted))
            return &own->blocks[at];
    return NULL;
}

/* A copy that overlaps what is wanted grows to hold it, so that the kernels of a time loop settle on one. */
static int acquire(lane *own, span wanted, int needs_contents) {
    if (block_of(own, wanted))
        return 1;
    for (int at = own->block_count - 1; at >= 0; at--)
        if (overlap(own->blocks[at].held, wanted))
            wanted = hull(wanted, own->blocks[at].held), needs_contents = 1, drop(own, at);
    block copy = {wanted, {0, 0}, NULL};
    size_t start = offset_in(own, &copy, wanted.start);
    copy.buffer = create_buffer(own, start + length(wanted), own->on->shares_memory ? (void *)wanted.start : NULL);
    if (copy.buffer && needs_contents && !own->on->shares_memory && push(own, copy.buffer, start, length(wanted), (void *)wanted.start))
        release_buffer(own, copy.buffer), copy.buffer = NULL;
    if (copy.buffer)
        own->blocks[own->block_count++] = copy;
    return copy.buffer != NULL;
}

/* Drops the copies that are in the way. Those of a split launch stay only if the chunk just reads them again. */
static void make_room(lane *own, const lr_footprint *found, int is_split, size_t budget) {
    size_t bytes = 0, largest = 0;
    int is_complete = 1;
    for (int at = own->block_count - 1; at >= 0; at--) {
        span held = own->blocks[at].held;
        int is_wanted = 0;
        for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++)
            is_wanted |= !piece->is_packed && !length(piece->written) && holds(held, piece->touched) && holds(piece->touched, held);
        if (is_split ? !is_wanted : found->packed_bytes > 0)
            drop(own, at);
        else
            bytes += length(held), largest = MOST(largest, length(held));
    }
    for (const use *piece = found->pieces; !is_split && piece < found->pieces + found->piece_count; piece++)
        is_complete &= block_of(own, piece->touched) != NULL;
    if (!is_complete && (bytes + found->all_bytes > budget || largest + found->largest > own->on->largest_buffer || own->block_count > 2 * LR_MOST_ARRAYS))
        drop_all(own);
}

static int is_filled(const launch *job, const use *piece, long first, long end) {
    double points = end - first;
    for (int axis = 0; axis < 3; axis++)
        points *= axis == job->kernel->chunk_axis ? 1 : job->trips[axis];
    return piece->filling && points * piece->filling == (double)length(piece->touched);
}

/* Returns 0, with the program's data as it was, if the device cannot do it. */
static int run_on_device(lane *own, launch *job, const lr_footprint *found, long first, long end, size_t budget) {
    const lr_kernel *kernel = job->kernel;
    const use *pieces_end = found->pieces + found->piece_count;
    void *built = kernel->state->records[own->number].built, *buffers[LR_MOST_ARRAYS + 1] = {0}, *packed_buffer = NULL;
    size_t items[3], group = own->on->is_gpu ? group_size(own, built) : 1;
    lr_range range = {{0}, {0}, {0}, {0}};
    shape(&range, items, job, first, end, own->on);
    items[0] = divide_up(items[0], group) * group;
    size_t sums_bytes = kernel->sums_bytes * items[0];

    make_room(own, found, job->is_split, budget);
    char *packed = found->packed_bytes ? fill(found, job) : NULL;
    if (found->packed_bytes && !packed)
        return note("the arrays cannot be packed for %s", own->on->name);
    int is_ready = !packed || ((packed_buffer = create_buffer(own, found->packed_bytes, NULL)) && !push(own, packed_buffer, 0, found->packed_bytes, packed));
    for (const use *piece = found->pieces; is_ready && piece < pieces_end; piece++)
        is_ready = piece->is_packed || acquire(own, piece->touched, !is_filled(job, piece, first, end));
    is_ready = is_ready && (!sums_bytes || (buffers[kernel->arrays] = create_buffer(own, sums_bytes, NULL)));
    for (int at = 0; is_ready && at < kernel->arrays; at++) {
        const use *array = &found->uses[at];
        if (array->rows || (array->modes && piece_of(found, array)->is_packed))
            buffers[at] = packed_buffer, range.shift[at] = packed_shift(found, array, job->arrays[at]);
        else if (array->modes) {
            const block *copy = block_of(own, array->touched);
            buffers[at] = copy->buffer, range.shift[at] = offset_in(own, copy, (uintptr_t)job->arrays[at]);
        }
    }

    int status = is_ready ? start_kernel(own, built, job, &range, buffers, items, group) : -1;
    if (status) {
        own->on->is_broken = !note(is_ready ? "%s cannot start the kernel (error %d)" : "%s has no room for the data", own->on->name, status);
        drop_all(own);
    } else {
        for (const use *piece = found->pieces; piece < pieces_end; piece++) {
            block *copy = piece->is_packed ? NULL : block_of(own, piece->touched);
            if (copy)
                copy->dirty = hull(copy->dirty, piece->written);
            if (copy && (job->is_split || own->on->shares_memory))
                write_back(own, copy);
        }
        char *sums = allocate(sums_bytes, 1);
        span written = found->packed_written;
        int error = finish_kernel(own);
        error = error || !length(written) ? error : pull(own, packed_buffer, written.start, length(written), packed + written.start);
        error = error || !sums_bytes ? error : pull(own, buffers[kernel->arrays], 0, sums_bytes, sums);
        if (error)
            fail("a kernel failed", own->on->name, error);
        if (packed)
            unpack(found, packed);
        if (sums_bytes)
            keep_sums(job, first, sums, items[0]);
        free(sums);
    }
    if (packed_buffer)
        release_buffer(own, packed_buffer);
    if (buffers[kernel->arrays])
        release_buffer(own, buffers[kernel->arrays]);
    free(packed);
    return !status;
}
