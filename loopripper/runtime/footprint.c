/* The memory that a chunk touches, and how it is laid out for a device.
 *
 * An array is one stretch of bytes, which is copied as it is. Rows of pointers are packed into one block
 * instead. So is an array whose stretch may hold bytes that are not the chunk's to write: from a packed
 * block, only the bytes that changed go back. */

struct lr_footprint {
    use uses[LR_MOST_ARRAYS];
    long widest;
    int is_unusable;
    /* The stretches that do not overlap, in order. */
    use *pieces;
    long piece_count;
    size_t table_bytes, packed_bytes, all_bytes, largest;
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

/* Sorts the pieces, and joins those that overlap. Returns how many are left. */
static long coalesce(use *pieces, long count) {
    long kept = 0;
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
    return kept;
}

/* Where a piece goes in a packed block that has this many bytes so far. It keeps its alignment. */
static size_t offset_after(size_t bytes, const use *piece) { return bytes + (piece->touched.start - bytes) % ALIGNMENT; }

/* Pointers that overlap share a piece, so that the device sees them overlap too. */
static void lay_out(lr_footprint *found, unsigned packed, int packs_doubtful) {
    long count = LR_MOST_ARRAYS;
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
        own->offset = found->table_bytes;
        found->table_bytes += (own->row_count - own->first_row) * sizeof(long);
    }
    found->piece_count = coalesce(pieces, count), found->packed_bytes = found->table_bytes;
    for (const use *piece = pieces; piece < pieces + found->piece_count; piece++) {
        size_t bytes = length(piece->touched);
        if (piece->is_packed)
            found->packed_bytes = offset_after(found->packed_bytes, piece) + bytes;
        else
            found->all_bytes += bytes + ALIGNMENT, found->largest = MOST(found->largest, bytes + ALIGNMENT);
    }
    found->all_bytes += found->packed_bytes, found->largest = MOST(found->largest, found->packed_bytes);
}

/* A device on the host's own cores writes only what the kernel does, so nothing need be packed for it. But a chunk with
 * a histogram may have to be undone. */
static int is_exact(const lane *own, const launch *job) { return own->on->shares_memory && !own->on->is_gpu && !(job->kernel->flags & LR_TALLIES); }

/* Finds and lays out the footprint of a chunk, and says whether the lane has room for it. */
static int fits(lr_footprint *found, const lane *own, const launch *job, long first, long end, size_t budget) {
    inspect(found, job, first, end);
    lay_out(found, own->on->kind == RANK ? ~0u : job->is_split && !is_exact(own, job) ? job->entangled : 0, !is_exact(own, job));
    return !found->is_unusable && found->all_bytes <= budget && found->largest <= own->on->largest_buffer;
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
