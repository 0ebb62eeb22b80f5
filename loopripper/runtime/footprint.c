/* The memory that a chunk touches, and how it is laid out for a device.
 *
 * An array is one stretch of bytes, which is copied as it is. Rows of pointers are packed into one block
 * instead. So is an array whose stretch may hold bytes that are not the chunk's to write: from a packed
 * block, only the bytes that changed go back. */

typedef struct use {
    span touched, written;
    /* Each mode that some touch has, and the bytes of a touch if all of them fill the array. */
    int modes;
    long filling;
    struct use *rows;
    long first_row, row_count, room;
    /* Once it is laid out. */
    int is_packed;
    size_t offset;
} use;

struct lr_footprint {
    use uses[LR_MOST_ARRAYS];
    long widest;
    int is_unusable;
    /* The stretches that do not overlap, in order. */
    use *pieces;
    long piece_count;
    size_t packed_bytes, all_bytes, largest;
    span packed_written;
};

static size_t length(span it) { return it.end - it.start; }
static int overlap(span a, span b) { return a.start < b.end && b.start < a.end; }
static int holds(span outer, span inner) { return outer.start <= inner.start && inner.end <= outer.end; }

static span hull(span a, span b) {
    return !length(a) ? b : !length(b) ? a : (span){LEAST(a.start, b.start), MOST(a.end, b.end)};
}

long lr_next_end(long at, long end) { return MOST(at + 1, end - 1); }

void lr_widen(lr_footprint *found, long trips) { found->widest = MOST(found->widest, trips); }

void lr_touch(lr_footprint *found, int array, long row, const volatile void *start, long bytes, int mode) {
    use *own = &found->uses[array];
    span touched = {(uintptr_t)start, (uintptr_t)start + bytes};
    if (bytes <= 0)
        return;
    if (row != LR_NO_ROW) {
        if (row < 0 || row >> 32) {
            found->is_unusable = 1;
            return;
        }
        if (row >= own->room) {
            use *rows = allocate(2 * row + 16, sizeof *rows);
            if (own->rows)
                memcpy(rows, own->rows, own->room * sizeof *rows);
            free(own->rows);
            own->rows = rows, own->room = 2 * row + 16;
        }
        own->first_row = own->row_count ? LEAST(own->first_row, row) : row;
        own->row_count = MOST(own->row_count, row + 1);
        own = &own->rows[row];
    }
    own->filling = mode & LR_FILL && (!own->modes || own->filling) ? bytes : 0;
    own->modes |= mode;
    own->touched = hull(own->touched, touched);
    if (mode & LR_WRITE)
        own->written = hull(own->written, touched);
}

static void forget(lr_footprint *found) {
    for (int at = 0; at < LR_MOST_ARRAYS; at++)
        free(found->uses[at].rows);
    free(found->pieces);
    memset(found, 0, sizeof *found);
}

/* `found` is zeros, or an earlier footprint. */
static void inspect(lr_footprint *found, const launch *job, long first, long end) {
    forget(found);
    job->kernel->footprint(found, job->values, job->arrays, first, end);
}

static int by_start(const void *a, const void *b) {
    uintptr_t first = ((const use *)a)->touched.start, second = ((const use *)b)->touched.start;
    return (first > second) - (first < second);
}

/* Pointers that overlap share a piece, so that the device sees them overlap too. */
static void lay_out(lr_footprint *found, unsigned packed, int packs_doubtful) {
    long count = LR_MOST_ARRAYS, kept = 0;
    for (int at = 0; at < LR_MOST_ARRAYS; at++)
        count += found->uses[at].row_count - found->uses[at].first_row;
    use *pieces = found->pieces = allocate(count, sizeof *pieces);
    count = 0;
    for (int at = 0; at < LR_MOST_ARRAYS; at++) {
        use *own = &found->uses[at];
        own->is_packed = packed >> at & 1 || (packs_doubtful && own->modes & LR_MAYBE);
        if (own->modes)
            pieces[count++] = *own;
        for (long row = own->first_row; row < own->row_count; row++)
            if (own->rows[row].modes)
                pieces[count] = own->rows[row], pieces[count++].is_packed = 1;
        own->offset = found->packed_bytes;
        found->packed_bytes += (own->row_count - own->first_row) * sizeof(long);
    }
    qsort(pieces, count, sizeof *pieces, by_start);
    for (long at = 0; at < count; at++) {
        use *last = kept ? &pieces[kept - 1] : NULL, next = pieces[at];
        if (!last || !overlap(last->touched, next.touched)) {
            pieces[kept++] = next;
            continue;
        }
        last->touched = hull(last->touched, next.touched), last->written = hull(last->written, next.written);
        last->modes |= next.modes, last->is_packed |= next.is_packed, last->filling = 0;
    }
    found->piece_count = kept;
    for (use *piece = pieces; piece < pieces + kept; piece++) {
        size_t bytes = length(piece->touched);
        if (!piece->is_packed) {
            found->all_bytes += bytes + ALIGNMENT, found->largest = MOST(found->largest, bytes + ALIGNMENT);
            continue;
        }
        piece->offset = found->packed_bytes + (piece->touched.start - found->packed_bytes) % ALIGNMENT;
        found->packed_bytes = piece->offset + bytes;
        if (length(piece->written))
            found->packed_written = hull(found->packed_written, (span){piece->offset, found->packed_bytes});
    }
    found->all_bytes += found->packed_bytes, found->largest = MOST(found->largest, found->packed_bytes);
}

static const use *piece_of(const lr_footprint *found, const use *own) {
    long low = 0, high = found->piece_count;
    while (high - low > 1)
        *(found->pieces[(low + high) / 2].touched.start <= own->touched.start ? &low : &high) = (low + high) / 2;
    return &found->pieces[low];
}

/* Where an array's pointer points, counted from the start of the packed block. */
static long packed_shift(const lr_footprint *found, const use *own, const char *pointer) {
    if (own->rows)
        return own->offset - own->first_row * sizeof(long);
    const use *piece = piece_of(found, own);
    return piece->offset + ((uintptr_t)pointer - piece->touched.start);
}

/* Returns the block, followed by a second copy of what may be written. NULL if that cannot be done. */
static char *fill(const lr_footprint *found, const launch *job) {
    char *packed = malloc(found->packed_bytes + length(found->packed_written) + 1);
    for (const use *piece = found->pieces; packed && piece < found->pieces + found->piece_count; piece++) {
        struct iovec to = {packed + piece->offset, length(piece->touched)}, from = {(void *)piece->touched.start, to.iov_len};
        if (piece->is_packed && !(piece->modes & LR_MAYBE))
            memcpy(to.iov_base, from.iov_base, to.iov_len);
        /* What is touched only under a condition need not exist. The kernel says so, where memcpy would crash. */
        else if (piece->is_packed && process_vm_readv(getpid(), &to, 1, &from, 1, 0) != (ssize_t)to.iov_len)
            free(packed), packed = NULL;
    }
    for (int at = 0; packed && at < LR_MOST_ARRAYS; at++) {
        const use *own = &found->uses[at];
        for (long row = own->first_row; row < own->row_count; row++) {
            long shift = own->rows[row].modes ? packed_shift(found, &own->rows[row], ((char **)job->arrays[at])[row]) : 0;
            ((long *)(packed + own->offset))[row - own->first_row] = shift - packed_shift(found, own, NULL);
        }
    }
    if (packed)
        memcpy(packed + found->packed_bytes, packed + found->packed_written.start, length(found->packed_written));
    return packed;
}

static void unpack(const lr_footprint *found, const char *packed) {
    const uint64_t ones = 0x0101010101010101;
    for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++) {
        if (!piece->is_packed || !length(piece->written))
            continue;
        const char *new = packed + piece->offset + (piece->written.start - piece->touched.start);
        const char *old = new + found->packed_bytes - found->packed_written.start;
        char *home = (char *)piece->written.start;
        for (size_t at = 0, bytes = length(piece->written); at < bytes; at += 8) {
            uint64_t before = 0, after = 0, count = LEAST(8, bytes - at);
            if (count == 8)
                memcpy(&before, old + at, 8), memcpy(&after, new + at, 8);
            uint64_t changes = before ^ after;
            /* Whole words if each of their bytes has changed, which is the usual case. */
            if (count == 8 && !((changes - ones) & ~changes & ones << 7))
                memcpy(home + at, &after, 8);
            else if (count < 8 || changes)
                for (size_t byte = at; byte < at + count; byte++)
                    if (new[byte] != old[byte])
                        home[byte] = new[byte];
        }
    }
}

/* With linear subscripts, the stretches of chunks that write cannot overlap if those at both ends do not. */
static unsigned entangled_arrays(const launch *job, long first, long end) {
    lr_footprint sides[2];
    unsigned arrays = 0;
    if (!(job->kernel->flags & LR_LINEAR))
        return ~0u;
    memset(sides, 0, sizeof sides);
    for (long cut = first + 1; cut < end; cut = lr_next_end(cut, end)) {
        inspect(&sides[0], job, first, cut), inspect(&sides[1], job, cut, end);
        for (int a = 0; a < LR_MOST_ARRAYS; a++)
            for (int b = 0; b < LR_MOST_ARRAYS; b++) {
                span whole = hull(sides[0].uses[a].written, sides[1].uses[a].written);
                int meets = a == b ? overlap(sides[0].uses[a].written, sides[1].uses[a].written)
                                   : overlap(whole, hull(sides[0].uses[b].touched, sides[1].uses[b].touched));
                arrays |= meets ? 1u << a | 1u << b : 0;
            }
    }
    forget(&sides[0]), forget(&sides[1]);
    return arrays;
}
