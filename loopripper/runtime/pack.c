/* Packed blocks: rows of pointers, and stretches that may hold bytes which are not the chunk's to write. */

/* The piece that overlaps these addresses, or null. */
static use *piece_at(const pack *packed, span wanted) {
    long low = 0, high = packed->piece_count;
    while (high - low > 1)
        *(packed->pieces[(low + high) / 2].touched.start < wanted.end ? &low : &high) = (low + high) / 2;
    return high && overlap(packed->pieces[low].touched, wanted) ? &packed->pieces[low] : NULL;
}

static int is_for(const pack *packed, const use *piece) { return piece->is_packed || piece_at(packed, piece->touched); }

/* Whether it has all of a chunk's memory that must be packed, and no mere part of the rest. */
static int serves(const pack *packed, const lr_footprint *found) {
    for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++) {
        const use *held = piece_at(packed, piece->touched);
        if (held ? !holds(held->touched, piece->touched) : piece->is_packed)
            return 0;
    }
    return found->table_bytes <= packed->table_bytes;
}

/* One for a chunk that also has all of an earlier one, so that the kernels of a time loop settle on one. */
static pack plan_pack(const lr_footprint *found, const pack *earlier) {
    pack made = {.pieces = allocate(found->piece_count + earlier->piece_count, sizeof(use))};
    long count = 0;
    for (long at = 0; at < found->piece_count; at++)
        if (is_for(earlier, &found->pieces[at]))
            made.pieces[count++] = found->pieces[at];
    for (long at = 0; at < earlier->piece_count; at++)
        made.pieces[count++] = earlier->pieces[at];
    made.piece_count = coalesce(made.pieces, count);
    made.bytes = made.table_bytes = MOST(found->table_bytes, earlier->table_bytes);
    for (use *piece = made.pieces; piece < made.pieces + made.piece_count; piece++) {
        piece->offset = offset_after(made.bytes, piece), piece->written = (span){0, 0};
        made.bytes = piece->offset + length(piece->touched);
    }
    return made;
}

static void free_pack(pack *packed) {
    free(packed->pieces), free(packed->image);
    *packed = (pack){0};
}

/* Makes its image. Returns 0 if that cannot be done. */
static int fill(pack *packed) {
    if (!(packed->image = calloc(packed->bytes + 1, 1)))
        return 0;
    for (const use *piece = packed->pieces; piece < packed->pieces + packed->piece_count; piece++) {
        struct iovec to = {packed->image + piece->offset, length(piece->touched)}, from = {(void *)piece->touched.start, to.iov_len};
        if (!(piece->modes & LR_MAYBE))
            memcpy(to.iov_base, from.iov_base, to.iov_len);
        /* What is touched only under a condition need not exist. The kernel says so, where memcpy would crash. */
        else if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != (ssize_t)to.iov_len)
            return 0;
    }
    return 1;
}

/* Where an array's pointer points, counted from the start of the packed block. */
static long packed_shift(const pack *packed, const use *own, const char *pointer) {
    if (own->rows)
        return own->offset - own->first_row * sizeof(long);
    const use *piece = piece_at(packed, own->touched);
    return piece->offset + ((uintptr_t)pointer - piece->touched.start);
}

/* Writes a chunk's tables of rows into the image. */
static void fill_tables(pack *packed, const lr_footprint *found, const launch *job) {
    for (int at = 0; at < LR_MOST_ARRAYS; at++) {
        const use *own = &found->uses[at];
        for (long row = own->first_row; row < own->row_count; row++) {
            long shift = own->rows[row].modes ? packed_shift(packed, &own->rows[row], ((char **)job->arrays[at])[row]) : 0;
            ((long *)(packed->image + own->offset))[row - own->first_row] = shift - packed_shift(packed, own, NULL);
        }
    }
}

static void mark_written(pack *packed, const lr_footprint *found) {
    for (const use *piece = found->pieces; piece < found->pieces + found->piece_count; piece++) {
        use *held = piece_at(packed, piece->touched);
        if (held)
            held->written = hull(held->written, piece->written);
    }
}

static size_t offset_of_written(const use *piece) { return piece->offset + (piece->written.start - piece->touched.start); }

/* The offsets between which it may have changed. */
static span changed_part(const pack *packed) {
    span changed = {0, 0};
    for (const use *piece = packed->pieces; piece < packed->pieces + packed->piece_count; piece++)
        changed = hull(changed, (span){offset_of_written(piece), offset_of_written(piece) + length(piece->written)});
    return length(changed) ? changed : (span){0, 0};
}

/* Stores the bytes of that part which differ from the image. */
static void unpack(const pack *packed, const char *changed) {
    const uint64_t ones = 0x0101010101010101;
    size_t start = changed_part(packed).start;
    for (const use *piece = packed->pieces; piece < packed->pieces + packed->piece_count; piece++) {
        if (!length(piece->written))
            continue;
        const char *new = changed + (offset_of_written(piece) - start), *old = packed->image + offset_of_written(piece);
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
