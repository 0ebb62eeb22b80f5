/* A device's buffers, which are kept between launches since making one is slow, and the copies to and from them. */

/* Copies go through pinned memory, which a GPU reads at its link's full speed. */
enum { STAGE = 4 * MIB, MOST_PINNED = 256 * MIB };

/* Waits even after an error, since started copies may still use the staging memory. Returns the first error. */
static int finish(lane *own, int status) {
    int later = wait_for(own);
    return status ? status : later;
}

/* Returns how many there were. */
static int release_spares(lane *own) {
    executor *on = own->on;
    pthread_mutex_lock(&bookkeeping);
    int count = on->spare_count;
    while (on->spare_count) {
        const buffer *spare = &on->spares[--on->spare_count];
        release_buffer(own, spare->handle), on->allocated -= spare->bytes;
    }
    pthread_mutex_unlock(&bookkeeping);
    return count;
}

/* Its handle is null if this fails. */
static int take_buffer(lane *own, buffer *taken, size_t bytes) {
    executor *on = own->on;
    buffer *best = NULL;
    *taken = (buffer){NULL, bytes};
    pthread_mutex_lock(&bookkeeping);
    size_t slack = on->allocated < on->memory / 2 ? bytes / 4 : 0;
    int is_tight = on->allocated + bytes > on->memory;
    for (buffer *spare = on->spares; spare < on->spares + on->spare_count; spare++)
        if (spare->bytes >= bytes && spare->bytes <= bytes + slack && (!best || spare->bytes < best->bytes))
            best = spare;
    if (best)
        *taken = *best, *best = on->spares[--on->spare_count];
    else
        on->allocated += bytes;
    pthread_mutex_unlock(&bookkeeping);
    if (best)
        return 0;
    if (is_tight)
        release_spares(own);
    int status = create_buffer(own, taken, NULL);
    if (status && release_spares(own))
        status = create_buffer(own, taken, NULL);
    if (status) {
        pthread_mutex_lock(&bookkeeping);
        on->allocated -= bytes, taken->handle = NULL;
        pthread_mutex_unlock(&bookkeeping);
    }
    return status;
}

/* The lane must have finished with it. */
static void return_buffer(lane *own, buffer *taken) {
    executor *on = own->on;
    if (!taken->handle)
        return;
    pthread_mutex_lock(&bookkeeping);
    if (on->spare_count == MOST_SPARES) {
        release_buffer(own, on->spares->handle), on->allocated -= on->spares->bytes;
        memmove(on->spares, on->spares + 1, --on->spare_count * sizeof *on->spares);
    }
    on->spares[on->spare_count++] = *taken;
    pthread_mutex_unlock(&bookkeeping);
    taken->handle = NULL;
}

static void release_staging(lane *own) {
    if (own->pinned.handle)
        unpin(own, own->pinned.handle, own->staging);
    else
        free(own->staging);
    own->staging = NULL, own->pinned = (buffer){NULL, 0};
}

/* The lane's staging memory, with room for so many bytes, or null. No copy may be under way. */
static char *staging(lane *own, size_t bytes) {
    if (own->staging && bytes <= own->pinned.bytes)
        return own->staging;
    release_staging(own);
    own->pinned.bytes = bytes > MOST_PINNED ? bytes : LEAST(MOST(bytes + bytes / 4, MIB / 16), MOST_PINNED);
    if (bytes <= MOST_PINNED && !own->on->shares_memory)
        own->staging = pin(own, &own->pinned);
    return own->staging ? own->staging : (own->staging = malloc(own->pinned.bytes));
}

/* One half of the staging memory is filled while the other is on its way. */
static int upload(lane *own, const buffer *to, size_t offset, size_t bytes, const void *from) {
    char *halves = staging(own, LEAST(bytes, 2 * STAGE));
    int status = halves ? 0 : NO_MEMORY;
    for (size_t done = 0; done < bytes && !status; done += STAGE) {
        size_t count = LEAST(bytes - done, STAGE);
        char *half = memcpy(halves + done % (2 * STAGE), (const char *)from + done, count);
        status = done ? wait_for(own) : 0;
        status = status ? status : push(own, to->handle, offset + done, count, half);
        own->last->bytes += count;
    }
    return finish(own, status);
}

/* Only starts the copy. */
static int download(lane *own, const buffer *from, size_t offset, size_t bytes, void *to) {
    own->last->bytes += bytes;
    return bytes ? pull(own, from->handle, offset, bytes, to) : 0;
}

/* After a failed allocation a device gets smaller chunks. Others may free their memory, so later it is tried again. */
static void reduce_memory(lane *own, size_t refused) {
    executor *on = own->on;
    release_spares(own);
    pthread_mutex_lock(&bookkeeping);
    /* This lane holds nothing now. What its second holds is there to be had, and will soon be free. */
    size_t held = on->allocated, left = free_memory(own);
    size_t less = held ? MOST(on->memory / 4 * 3, held) : LEAST(LEAST(on->memory, refused) / 4 * 3, left);
    on->memory = LEAST(on->memory, less), on->time_of_shortage = now();
    pthread_mutex_unlock(&bookkeeping);
    if (held)
        nanosleep(&(struct timespec){0, 1000000}, NULL);
}

static void restore_memory(lane *own) {
    executor *on = own->on;
    if (on->memory == on->most_memory || on->is_broken || now() < on->time_of_shortage + 1)
        return;
    size_t left = free_memory(own);
    on->memory = LEAST(on->most_memory, left), on->time_of_shortage = now();
}
