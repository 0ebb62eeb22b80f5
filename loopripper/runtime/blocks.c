/* A lane's copies of the host's memory.
 *
 * Results come back all together or not at all, so the host's memory is always as it was before some launch. A journal
 * has the launches since then, which the host repeats if the device is lost. */

enum { MOST_JOURNAL_BYTES = 64 * MIB };

typedef struct entry {
    struct entry *next;
    launch job;
    long first, end;
    char *arrays[LR_MOST_ARRAYS];
    _Alignas(ALIGNMENT) char values[];
} entry;

/* One lane at most has results that the host lacks. */
static struct {
    lane *of;
    entry *first, *last;
    size_t bytes;
} journal;

static void add_to_journal(lane *own, const launch *job, long first, long end) {
    size_t bytes = sizeof(entry) + job->kernel->values_bytes;
    entry *it = allocate(1, bytes);
    it->job = (launch){.kernel = job->kernel, .values = it->values, .arrays = it->arrays, .is_replay = 1}, it->first = first, it->end = end;
    memcpy(it->job.trips, job->trips, sizeof job->trips), memcpy(it->values, job->values, job->kernel->values_bytes);
    memcpy(it->arrays, job->arrays, job->kernel->arrays * sizeof *it->arrays);
    *(journal.first ? &journal.last->next : &journal.first) = it;
    journal.of = own, journal.last = it, journal.bytes += bytes;
}

static void close_journal(const lane *own, int replays) {
    if (journal.of != own)
        return;
    for (entry *next; journal.first; journal.first = next) {
        if (replays)
            run_on_host(&journal.first->job, journal.first->first, journal.first->end);
        next = journal.first->next;
        free(journal.first);
    }
    journal.of = NULL, journal.bytes = 0;
}

/* A copy keeps the alignment of the original. */
static size_t offset_in(const lane *own, const block *copy, uintptr_t address) {
    return address - copy->held.start + (own->on->shares_memory ? 0 : copy->held.start % ALIGNMENT);
}

static void drop_block(lane *own, int at) {
    if (own->on->shares_memory)
        release_buffer(own, own->blocks[at].copy.handle);
    else
        return_buffer(own, &own->blocks[at].copy);
    own->blocks[at] = own->blocks[--own->block_count];
}

static void drop_pack(lane *own) { return_buffer(own, &own->packed.copy), free_pack(&own->packed); }

/* Gives up the copies, with whatever results they have. */
static void discard(lane *own) {
    while (own->block_count)
        drop_block(own, 0);
    drop_pack(own);
    close_journal(own, 1);
}

/* If this fails, the host's memory is as it was, unless the device works in place. The blocks stay, and the pack does not. */
static int write_back(lane *own) {
    block *blocks_end = own->blocks + own->block_count;
    span changed = changed_part(&own->packed);
    size_t bytes = length(changed), dirty = 0;
    int is_in_place = own->on->shares_memory, status = 0;
    for (const block *it = own->blocks; it < blocks_end; it++)
        dirty += length(it->dirty);
    if (bytes + dirty) {
        /* In place, the staging memory holds what would undo the chunk. */
        char *landing = is_in_place ? malloc(bytes + 1) : staging(own, bytes + dirty);
        status = landing ? download(own, &own->packed.copy, changed.start, bytes, landing) : NO_MEMORY;
        for (const block *it = own->blocks; it < blocks_end && !status; bytes += length(it++->dirty)) {
            size_t offset = offset_in(own, it, it->dirty.start), count = length(it->dirty);
            status = !count ? 0 : is_in_place ? publish(own, it->copy.handle, offset, count) : download(own, &it->copy, offset, count, landing + bytes);
        }
        if (!(status = finish(own, status)))
            unpack(&own->packed, landing);
        bytes = length(changed);
        for (block *it = own->blocks; it < blocks_end && !status; it++) {
            if (!is_in_place && length(it->dirty))
                memcpy((void *)it->dirty.start, landing + bytes, length(it->dirty));
            bytes += length(it->dirty), it->dirty = (span){0, 0};
        }
        if (is_in_place)
            free(landing);
        else if (own->pinned.bytes > MOST_PINNED)
            release_staging(own);
    }
    if (!status)
        drop_pack(own), close_journal(own, 0);
    return status;
}

static void lose(lane *own, int status) { own->on->is_broken = !note("%s has failed (error %d)", own->on->name, status); }

/* Makes the host's memory current, and forgets the lane's copies of it. */
static void recall(lane *own) {
    int status = write_back(own);
    if (status)
        lose(own, status);
    discard(own);
}

static block *block_of(lane *own, span wanted) {
    for (int at = 0; at < own->block_count; at++)
        if (holds(own->blocks[at].held, wanted))
            return &own->blocks[at];
    return NULL;
}

/* With all the blocks that it overlaps. */
static span grown(const lane *own, span wanted) {
    for (int at = 0; at < own->block_count; at++)
        if (overlap(own->blocks[at].held, wanted))
            wanted = hull(wanted, own->blocks[at].held);
    return wanted;
}

static void drop_within(lane *own, span held) {
    for (int at = own->block_count - 1; at >= 0; at--)
        if (overlap(own->blocks[at].held, held))
            drop_block(own, at);
}

/* What the device has already is copied there, and only the rest comes from the host. */
static int fill_block(lane *own, block *made) {
    int status = 0;
    for (uintptr_t at = made->held.start; at < made->held.end && !status;) {
        const block *next = NULL;
        for (const block *it = own->blocks; it < own->blocks + own->block_count; it++)
            if (overlap(it->held, (span){at, made->held.end}) && (!next || it->held.start < next->held.start))
                next = it;
        uintptr_t gap_end = next ? next->held.start : made->held.end;
        if (at < gap_end)
            status = upload(own, &made->copy, offset_in(own, made, at), gap_end - at, (void *)at);
        if (next && !status) {
            status = finish(own, copy_within(own, made->copy.handle, offset_in(own, made, gap_end), next->copy.handle, offset_in(own, next, gap_end), length(next->held)));
            made->dirty = hull(made->dirty, next->dirty);
        }
        at = next ? next->held.end : gap_end;
    }
    return status;
}

/* A driver may use the host's memory itself only from an aligned address, and only in buffers that do not overlap. */
static int acquire_in_place(lane *own, span wanted) {
    wanted.start -= wanted.start % own->on->host_alignment;
    block made = {.held = grown(own, wanted)};
    made.copy.bytes = length(made.held);
    drop_within(own, made.held);
    int status = create_buffer(own, &made.copy, (void *)made.held.start);
    if (!status)
        own->blocks[own->block_count++] = made;
    return status;
}

/* A copy that overlaps what is wanted grows to hold it, so that the kernels of a time loop settle on one. */
static int acquire(lane *own, span wanted, int needs_contents) {
    if (block_of(own, wanted))
        return 0;
    if (own->on->shares_memory)
        return acquire_in_place(own, wanted);
    block made = {.held = grown(own, wanted)};
    int status = take_buffer(own, &made.copy, offset_in(own, &made, made.held.end));
    if (!status && (needs_contents || !holds(wanted, made.held)))
        status = fill_block(own, &made);
    if (status) {
        return_buffer(own, &made.copy);
        return status;
    }
    drop_within(own, made.held);
    own->blocks[own->block_count++] = made;
    return 0;
}

/* Between the chunks of a launch, only the copies stay that the next one reads again. */
static void drop_unwanted(lane *own, const lr_footprint *found) {
    for (int at = own->block_count - 1; at >= 0; at--) {
        span held = own->blocks[at].held;
        int is_wanted = 0;
        for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++)
            is_wanted |= !piece->is_packed && !length(piece->written) && holds(held, piece->touched) && holds(piece->touched, held);
        if (!is_wanted)
            drop_block(own, at);
    }
}

/* Whether the blocks that a launch lacks can be made while all the present ones stay. */
static int can_add_blocks(lane *own, const lr_footprint *found) {
    size_t held = own->packed.bytes, added = 0, largest = 0;
    for (int at = 0; at < own->block_count; at++)
        held += own->blocks[at].copy.bytes;
    for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++)
        if (!is_for(&own->packed, piece) && !block_of(own, piece->touched)) {
            size_t bytes = length(grown(own, piece->touched)) + ALIGNMENT;
            added += bytes, largest = MOST(largest, bytes);
        }
    return !added || (held + added <= own->on->memory && largest <= own->on->largest_buffer && own->block_count <= MOST_BLOCKS / 2);
}

/* Where there is no room for the old blocks beside the grown ones, these are made through the host. */
static int regrow(lane *own, const lr_footprint *found) {
    span wanted[LR_MOST_ARRAYS];
    size_t bytes = found->packed_bytes, largest = 0;
    int count = 0, status = 0;
    for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++)
        if (!piece->is_packed) {
            wanted[count] = grown(own, piece->touched);
            bytes += length(wanted[count]) + ALIGNMENT, largest = MOST(largest, length(wanted[count]) + ALIGNMENT), count++;
        }
    recall(own);
    if (bytes <= own->on->memory && largest <= own->on->largest_buffer && !found->packed_bytes)
        for (int at = 0; at < count && !status && !own->on->is_broken; at++)
            status = acquire(own, wanted[at], 1);
    return status;
}
