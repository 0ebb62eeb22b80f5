/* Runs one chunk on a device. Unless that is DONE, the program's data is as it was before the chunk. */

typedef enum { DONE, TRY_AGAIN, REFUSED } outcome;
/* Beside a driver's errors. */
enum { UNFIT = INT_MIN, MISSED_BINS };
/* A device on the host's own cores cannot be lost as a GPU can, so only little time goes into guarding against that. */
enum { MOST_SAVED_FOR_A_CPU = MIB };

typedef struct {
    lane *own;
    launch *job;
    const lr_footprint *found;
    box whole;
    grid cut;
    void *built, *handles[LR_MOST_ARRAYS + 1];
    buffer bins[LR_MOST_ARRAYS];
    window *windows[LR_MOST_ARRAYS];
    char *sums;
    /* Whether a kernel has started, and whether what that changes in place can be undone. */
    int has_started, can_undo, has_no_slots;
} chunk;

static int is_updated(const use *piece) { return piece->modes & LR_READ && length(piece->written); }

static int has_updates(const lr_footprint *found) {
    int has = 0;
    for (long at = 0; at < found->piece_count; at++)
        has |= is_updated(&found->pieces[at]);
    return has;
}

/* Copies what the chunk both reads and overwrites in place into the staging memory, or back. Returns its bytes. */
static size_t copy_updated(const chunk *it, char *saved, int restores) {
    size_t bytes = 0;
    for (const use *piece = it->found->pieces; piece < it->found->pieces + it->found->piece_count; piece++) {
        if (piece->is_packed || !is_updated(piece))
            continue;
        char *home = (char *)piece->written.start;
        if (saved)
            memcpy(restores ? home : saved + bytes, restores ? saved + bytes : home, length(piece->written));
        bytes += length(piece->written);
    }
    return bytes;
}

/* Nothing can be put back over bytes that may not exist, or that another chunk writes. */
static int save_updated(const chunk *it) {
    const launch *job = it->job;
    size_t bytes = it->own->on->shares_memory ? copy_updated(it, NULL, 0) : 0;
    if (!bytes)
        return 1;
    for (const use *piece = it->found->pieces; piece < it->found->pieces + it->found->piece_count; piece++)
        if (!piece->is_packed && is_updated(piece) && piece->modes & LR_MAYBE)
            return 0;
    if ((is_exact(it->own, job) && (bytes > MOST_SAVED_FOR_A_CPU || (job->is_split && job->entangled))) || !staging(it->own, bytes))
        return 0;
    copy_updated(it, it->own->staging, 0);
    return 1;
}

/* Builds a kernel for narrow nests at its first use. */
static void choose_group(chunk *it) {
    lane *own = it->own;
    record *done = own->last;
    it->built = done->built;
    if (!own->on->is_gpu) {
        cut_for_cores(&it->cut, it->job->kernel, &it->whole, own->on->units);
        return;
    }
    if (is_narrow(it->job) && !done->built_alone) {
        char *programs_numbers = borrow_numbers();
        void *built = build(own, it->job->kernel, 1);
        done->built_alone = built ? built : done->built;
        return_numbers(programs_numbers);
    }
    it->built = is_narrow(it->job) ? done->built_alone : done->built;
    shape_group(it->cut.group, it->job, own->on, most_members(own, it->built), it->built != done->built);
}

/* Gives the lane a packed block that serves the chunk, with the chunk's tables. */
static int place_pack(chunk *it) {
    lane *own = it->own;
    pack *packed = &own->packed;
    if (serves(packed, it->found)) {
        fill_tables(packed, it->found, it->job);
        return it->found->table_bytes ? upload(own, &packed->copy, 0, it->found->table_bytes, packed->image) : 0;
    }
    pack made = plan_pack(it->found, packed);
    if (packed->bytes && (made.bytes + it->found->all_bytes - it->found->packed_bytes > own->on->memory || made.bytes > own->on->largest_buffer))
        free_pack(&made), made = plan_pack(it->found, &(pack){0});
    if (it->job->is_kept)
        recall(own);
    *packed = made;
    if (!made.bytes)
        return 0;
    if (!fill(packed)) {
        note("the arrays cannot be packed for %s", own->on->name);
        return UNFIT;
    }
    fill_tables(packed, it->found, it->job);
    int status = take_buffer(own, &packed->copy, packed->bytes);
    return status ? status : upload(own, &packed->copy, 0, packed->bytes, packed->image);
}

static int is_filled(const chunk *it, const use *piece) {
    return piece->filling && points_in(&it->whole) * piece->filling == (double)length(piece->touched);
}

static int place_arrays(chunk *it) {
    lane *own = it->own;
    const lr_footprint *found = it->found;
    int status = 0;
    if (!it->job->is_kept)
        drop_unwanted(own, found);
    else if (!can_add_blocks(own, found))
        status = regrow(own, found);
    status = status ? status : place_pack(it);
    for (const use *piece = found->pieces; !status && piece < found->pieces + found->piece_count; piece++)
        if (!is_for(&own->packed, piece))
            status = acquire(own, piece->touched, !is_filled(it, piece));
    for (int at = 0; !status && at < it->job->kernel->arrays; at++) {
        const use *array = &found->uses[at];
        if (array->rows || (array->modes && piece_at(&own->packed, array->touched)))
            it->handles[at] = own->packed.copy.handle, it->cut.range.shift[at] = packed_shift(&own->packed, array, it->job->arrays[at]);
        else if (array->modes) {
            const block *held = block_of(own, array->touched);
            it->handles[at] = held->copy.handle, it->cut.range.shift[at] = offset_in(own, held, (uintptr_t)it->job->arrays[at]);
        }
    }
    return status;
}

static int place_bins(chunk *it) {
    int status = 0;
    for (int at = 0; at < it->job->kernel->arrays && !status; at++) {
        const lr_histogram *kind = histogram_of(it->job, at);
        if (!kind)
            continue;
        window start = window_for(it->own, kind, at, it->cut.slots);
        size_t bytes = bytes_of_window(&start, kind);
        if (bytes > LEAST(it->own->on->largest_buffer, 16UL * MOST_BIN_BYTES) || !(it->windows[at] = malloc(bytes))) {
            note("a histogram is too wide for %s", it->own->on->name);
            return UNFIT;
        }
        *it->windows[at] = start, clear_bins(kind, it->windows[at] + 1, start.replicas * start.count);
        status = take_buffer(it->own, &it->bins[at], bytes);
        status = status ? status : upload(it->own, &it->bins[at], 0, bytes, it->windows[at]);
        it->handles[at] = it->bins[at].handle;
    }
    return status;
}

static int fetch_bins(chunk *it) {
    int status = 0, has_missed = 0;
    for (int at = 0; at < it->job->kernel->arrays && !status; at++) {
        window *own = it->windows[at];
        if (own)
            status = finish(it->own, download(it->own, &it->bins[at], 0, bytes_of_window(own, histogram_of(it->job, at)), own));
        if (!own || status || (own->least == INT_MAX && own->most == INT_MIN))
            continue;
        widen(&own->first, &own->count, own->least, own->most);
        it->own->last->bins[at].first = own->first, it->own->last->bins[at].count = own->count;
        has_missed = 1;
    }
    return status ? status : has_missed ? MISSED_BINS : 0;
}

/* Starts the kernel once, and waits for it. A driver may compile it anew for a new shape of group. */
static int run_grid(chunk *it) {
    lane *own = it->own;
    const lr_kernel *kernel = it->job->kernel;
    size_t bytes = kernel->sums_bytes * it->cut.slots;
    buffer slots = {NULL, 0};
    int status = bytes ? take_buffer(own, &slots, bytes) : 0, is_first = !it->has_started;
    int is_new = own->on->is_gpu && memcmp(own->last->last_group, it->cut.group, sizeof it->cut.group) != 0;
    char *programs_numbers = is_new ? borrow_numbers() : NULL, *parts = allocate(bytes, 1);
    it->has_no_slots = status != 0;
    memcpy(own->last->last_group, it->cut.group, sizeof it->cut.group);
    it->handles[kernel->arrays] = slots.handle;
    status = status ? status : start_kernel(own, it->built, it->job, &it->cut, it->handles);
    it->has_started |= !status;
    status = finish(own, status ? status : download(own, &slots, 0, bytes, parts));
    if (is_new)
        return_numbers(programs_numbers);
    if (!status)
        merge_sums(kernel, it->sums, is_first, parts, it->cut.slots);
    return_buffer(own, &slots), free(parts);
    return status;
}

static int run_slices(chunk *it) {
    record *done = it->own->last;
    int units = it->own->on->units, axis = axis_of_slices(&it->whole, it->cut.group), status = 0;
    start_pace(done, it->job);
    for (box rest = it->whole; rest.first[axis] < rest.end[axis] && !status;) {
        box slice = next_slice(&rest, axis, it->cut.group, done, units);
        double start = now();
        cut_for_gpu(&it->cut, it->job->kernel, &slice, units);
        status = run_grid(it);
        learn_pace(done, points_in(&slice), now() - start);
    }
    return status;
}

static void mark_dirty(chunk *it) {
    mark_written(&it->own->packed, it->found);
    for (const use *piece = it->found->pieces; piece < it->found->pieces + it->found->piece_count; piece++) {
        block *held = is_for(&it->own->packed, piece) ? NULL : block_of(it->own, piece->touched);
        if (held)
            held->dirty = hull(held->dirty, piece->written);
    }
}

/* A CPU device gets the kernel and its ending in one go. If this thread woke between them, the system would often put
 * two of the device's threads on one core. */
static int run_in_place(chunk *it) {
    int status = start_kernel(it->own, it->built, it->job, &it->cut, it->handles);
    it->has_started = !status;
    if (!status)
        mark_dirty(it), status = write_back(it->own);
    return finish(it->own, status);
}

static int attempt(chunk *it) {
    lane *own = it->own;
    choose_group(it);
    int status = place_arrays(it);
    status = status ? status : place_bins(it);
    if (status || own->on->is_broken)
        return status ? status : UNFIT;
    it->can_undo = save_updated(it);
    if (!it->can_undo && it->job->kernel->flags & LR_TALLIES)
        return UNFIT;
    double start = now();
    int is_plain = is_exact(own, it->job) && !it->job->kernel->sums_bytes && !own->packed.bytes;
    status = is_plain ? run_in_place(it) : own->on->is_gpu ? run_slices(it) : run_grid(it);
    own->last->computing += now() - start;
    status = status ? status : fetch_bins(it);
    if (status || is_plain)
        return status;
    mark_dirty(it);
    return it->job->is_kept ? 0 : write_back(own);
}

static void commit(chunk *it, long first, long end) {
    keep_sums(it->job, first, it->sums);
    for (int at = 0; at < it->job->kernel->arrays; at++) {
        const window *own = it->windows[at];
        const lr_histogram *kind = histogram_of(it->job, at);
        for (long replica = 0; own && replica < own->replicas; replica++)
            add_bins(kind, it->job->arrays[at], own->first, (const char *)(own + 1) + replica * own->count * copy_bytes(kind), own->count);
    }
    if (it->job->is_kept)
        add_to_journal(it->own, it->job, first, end);
    if (it->job->is_kept && journal.bytes > MOST_JOURNAL_BYTES)
        recall(it->own);
}

static outcome roll_back(chunk *it, int status) {
    lane *own = it->own;
    if (it->has_started && !it->can_undo)
        fail("a kernel has failed after it changed the program's data", own->on->name, status);
    if (it->has_started && own->on->shares_memory)
        copy_updated(it, own->staging, 1);
    /* A chunk that updates nothing gives the same again, so what it has written does no harm. */
    if (it->has_started && (status != MISSED_BINS || !it->job->is_kept))
        discard(own);
    else
        recall(own);
    if (status == MISSED_BINS)
        return TRY_AGAIN;
    int lacks_room = is_shortage(status) && (!it->has_started || it->has_no_slots);
    if (lacks_room && !own->on->memory) {
        note("%s has no memory left", own->on->name);
        return REFUSED;
    }
    if (lacks_room) {
        reduce_memory(own, it->found->all_bytes * (it->job->is_split && !own->on->shares_memory ? 2 : 1));
        return TRY_AGAIN;
    }
    if (status != UNFIT)
        lose(own, status);
    return REFUSED;
}

static outcome run_on_device(lane *own, launch *job, const lr_footprint *found, long first, long end) {
    chunk it = {.own = own, .job = job, .found = found, .whole = box_of(job, first, end), .sums = allocate(job->kernel->sums_bytes, 1)};
    /* It may have to start again, from the host's data. */
    if (job->is_kept && job->kernel->flags & LR_TALLIES && has_updates(found))
        recall(own), job->is_kept = 0;
    own->last = record_of(job, own);
    int status = attempt(&it);
    for (int at = 0; at < job->kernel->arrays; at++)
        return_buffer(own, &it.bins[at]);
    outcome result = status ? roll_back(&it, status) : DONE;
    if (!status)
        commit(&it, first, end);
    for (int at = 0; at < job->kernel->arrays; at++)
        free(it.windows[at]);
    free(it.sums);
    return result;
}
