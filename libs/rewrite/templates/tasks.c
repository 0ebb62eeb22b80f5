//# The runtime of recursions. Its names are fixed, and a guard leaves one copy in a unit. It needs no header.
//#
//# A call that is spawned waits in a queue, and OpenMP's tasks serve that. A function that joins its calls runs them and
//# their descendants itself meanwhile: libgomp's `taskwait` would run only its children, and idle beside a lopsided tree.
//# Threads are first used when the outermost call has proved to take some time.
//#
//# A call starts as the copy of its function that spawns, which *splits* it, or else as the user's function, which can
//# never be split afterwards. Nothing tells its size beforehand. So the first call of a group is taken to be as large as
//# its caller, down to a leaf, and a later one as large as its siblings were. One that another thread takes while those
//# still run counts as a first. This follows the large side of a lopsided tree, whichever that is. A call is split if the
//# guess is above a grain, which doubles for as long as tasks are made faster than the run can pay for them.
//#
//# Each stretch of a task between two of its calls is a `part`. The parts form a list in the order of the original,
//# along which output and `errno` are handed on.
//#
//# Times are in seconds. The clock goes by its Fortran name, since `bfca auto` replays the readings of the others.
//@ runtime
#ifndef BFCA_TASK
#define BFCA_TASK
//# A bound may be a limit such as SIZE_MAX, times the size of an element.
#ifdef __SIZEOF_INT128__
__extension__ typedef __int128 bfca_task_long;
#else
__extension__ typedef long long bfca_task_long;
#endif
extern int bfca_task_threads(void) __asm__("omp_get_max_threads");
extern int bfca_task_is_nested(void) __asm__("omp_in_parallel");
extern int bfca_task_thread(void) __asm__("omp_get_thread_num");
extern int bfca_task_team_size(void) __asm__("omp_get_num_threads");
extern double bfca_task_clock(void) __asm__("omp_get_wtime_");
extern int bfca_task_yield(void) __asm__("sched_yield");
extern int bfca_task_sleep(unsigned) __asm__("usleep");
extern int *bfca_task_errno(void) __asm__("__errno_location");
extern __SIZE_TYPE__ bfca_task_bytes_of(const void *) __asm__("malloc_usable_size");
extern int bfca_task_close(void *) __asm__("fclose");
extern __SIZE_TYPE__ bfca_task_write(const void *, __SIZE_TYPE__, __SIZE_TYPE__, void *) __asm__("fwrite");

enum { BFCA_TASK_PLAIN, BFCA_TASK_SPLIT, BFCA_TASK_MERGE, BFCA_TASK_LARGEST_COPY = 1 << 20 };
struct bfca_task_claim { bfca_task_long start, width, stride, end; int is_write; };
struct bfca_task_note { struct bfca_task_note *next; int site; };
struct bfca_task_piece { void *target; __SIZE_TYPE__ start; };
struct bfca_task_part {
    struct bfca_task_part *next;
    struct bfca_task *task;
    struct bfca_task_piece *pieces;
    void *stream;
    char *text;
    __SIZE_TYPE__ size, written, piece_count;
    int error, is_done;
};
//# A weight is what a task costs, in units of one with no large copies.
struct bfca_task_team {
    struct bfca_task *queue, **queue_end, *scope;
    struct bfca_task_part *first_part;
    int (*may_start)(void);
    double start, now, expected, cost, weight;
    long calls, held, next_sweep;
    int lock, pen, changes, ready, servers, threads, error, is_eager, is_ordered, is_open, has_asked;
};
struct bfca_task {
    void (*run)(struct bfca_task *, int);
    struct bfca_task_team *team;
    struct bfca_task *parent, *sibling, *queued, **link, *children, **children_end;
    struct bfca_task_part *part;
    struct bfca_task_note *notes, **notes_end;
    struct bfca_task_claim *claims;
    void *owned, *copies;
    double start, seconds, guess, even_share, longest_child, joined_seconds, weight;
    long spawned, plain, stretch, skips, skipped;
    int claim_count, depth, unjoined, pending, blockers, is_exclusive, is_done, how;
};
/* bfca: how often a recursion may still be tried, though it has turned out to be small. */
struct bfca_task_credit { double since, last_seconds; int spent, skip; };
static __thread struct bfca_task *bfca_task_current;
static __thread __SIZE_TYPE__ bfca_task_allocated;

static __attribute__((__unused__)) void bfca_task_pause(int *tries)
{
    if (++*tries > 2000)
        bfca_task_sleep(50);
    else if (*tries > 200)
        bfca_task_yield();
}

static __attribute__((__unused__)) void bfca_task_lock(int *lock)
{
    int tries = 0;
    while (__atomic_load_n(lock, __ATOMIC_RELAXED) || __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE))
        bfca_task_pause(&tries);
}

static __attribute__((__unused__)) void bfca_task_unlock(int *lock)
{
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

/* bfca: memory with cache lines of its own, which is freed with the others of its list. */
static __attribute__((__unused__)) void *bfca_task_allocate(void **list, __SIZE_TYPE__ size)
{
    void *block = __builtin_malloc(64 + (size + 63) / 64 * 64);
    if (!block)
        __builtin_abort();
    bfca_task_allocated += size;
    *(void **)block = *list;
    *list = block;
    return (char *)block + 64 - (__UINTPTR_TYPE__)block % 64;
}

static __attribute__((__unused__)) void bfca_task_free(void **list)
{
    while (*list) {
        void *block = *list;
        *list = *(void **)block;
        __builtin_free(block);
    }
}

static __attribute__((__unused__)) struct bfca_task_part *bfca_task_new_part(struct bfca_task *task, struct bfca_task_part *next)
{
    struct bfca_task_part *part = __builtin_calloc(1, sizeof *part);
    if (!part)
        __builtin_abort();
    part->next = next;
    part->task = task;
    return task->part = part;
}

static __attribute__((__unused__)) long bfca_task_held_by(const struct bfca_task_part *part)
{
    return (long)(part->size + part->piece_count * sizeof *part->pieces);
}

/* bfca: hands on the parts that are done. Small writes fill a stream's buffer as the original's calls would. */
static __attribute__((__unused__)) void bfca_task_drain(struct bfca_task_team *team)
{
    struct bfca_task_part *part;
    __SIZE_TYPE__ piece, at, end, size;
    while ((part = team->first_part) && __atomic_load_n(&part->is_done, __ATOMIC_ACQUIRE)) {
        for (piece = at = 0; piece < part->piece_count; piece++)
            for (end = piece + 1 < part->piece_count ? part->pieces[piece + 1].start : part->size; at < end; at += size) {
                size = end - at < 64 ? end - at : 64;
                if (bfca_task_write(part->text + at, 1, size, part->pieces[piece].target) < size)
                    team->error = *bfca_task_errno();
            }
        __atomic_fetch_sub(&team->held, bfca_task_held_by(part), __ATOMIC_RELAXED);
        team->error = part->error ? part->error : team->error;
        team->first_part = part->next;
        __builtin_free(part->text);
        __builtin_free(part->pieces);
        __builtin_free(part);
    }
}

/* bfca: frees the parts that are done and have no text, since the first may take hours. */
static __attribute__((__unused__)) void bfca_task_sweep(struct bfca_task_team *team)
{
    struct bfca_task_part *part, *next;
    for (team->next_sweep = 4096, part = team->first_part; part; team->next_sweep++) {
        int is_done = __atomic_load_n(&part->is_done, __ATOMIC_ACQUIRE);
        while ((next = __atomic_load_n(&part->next, __ATOMIC_ACQUIRE)) && is_done
            && __atomic_load_n(&next->is_done, __ATOMIC_ACQUIRE) && !next->stream) {
            part->error = next->error ? next->error : part->error;
            part->next = next->next;
            __builtin_free(next);
        }
        part = next;
    }
}

static __attribute__((__unused__)) void bfca_task_end_part(struct bfca_task_team *team, struct bfca_task_part *part, struct bfca_task_part *next)
{
    part->error = *bfca_task_errno();
    __atomic_store_n(&part->next, next, __ATOMIC_RELEASE);
    if (part->stream)
        bfca_task_close(part->stream), __atomic_fetch_add(&team->held, bfca_task_held_by(part), __ATOMIC_RELAXED);
    __atomic_store_n(&part->is_done, 1, __ATOMIC_RELEASE);
    if (!__atomic_exchange_n(&team->pen, 1, __ATOMIC_ACQUIRE)) {
        bfca_task_drain(team);
        if (--team->next_sweep < 0)
            bfca_task_sweep(team);
        bfca_task_unlock(&team->pen);
    }
    *bfca_task_errno() = 0;
}

static __attribute__((__unused__)) int bfca_task_conflict(const struct bfca_task *first, const struct bfca_task *second)
{
    const struct bfca_task_claim *one, *other;
    for (one = first->claims; one != first->claims + first->claim_count; one++)
        for (other = second->claims; other != second->claims + second->claim_count; other++) {
            bfca_task_long stride = one->stride == other->stride ? one->stride : 0;
            bfca_task_long shift = stride ? ((other->start - one->start) % stride + stride) % stride : 0;
            int share_columns = !stride || shift < one->width || shift + other->width > stride;
            if ((one->is_write || other->is_write) && one->start < other->end && other->start < one->end && share_columns)
                return 1;
        }
    return first->is_exclusive || second->is_exclusive;
}

static __inline__ __attribute__((__unused__)) double bfca_task_larger(double one, double other)
{
    return one > other ? one : other;
}

/* bfca: the least time for which a call is split. Each thread up to 16 pays for 10,000 tasks in a second,
   or for fewer if they have large copies. A run that is expected to be long may go further into debt. */
static __attribute__((__unused__)) double bfca_task_grain(const struct bfca_task_team *team)
{
    int threads = team->is_open ? team->threads : 1;
    double debt = team->cost - (team->now - team->start) * 10000 / team->weight * (threads < 16 ? threads : 16);
    double doublings = debt / (8 * threads + (56 * threads + team->expected * 2500) / team->weight);
    return 16e-6 * team->weight * (doublings < 0 ? 1 : 1 << (doublings < 30 ? (int)doublings : 30));
}

/* bfca: takes a call from the queue, and decides whether it is to be split. The lock is held. */
static __attribute__((__unused__)) struct bfca_task *bfca_task_take(struct bfca_task_team *team, struct bfca_task *task)
{
    struct bfca_task *parent = task->parent;
    *(task->queued ? &task->queued->link : &team->queue_end) = task->link;
    *task->link = task->queued;
    task->link = 0;
    task->depth = parent->depth + 1;
    task->even_share = parent->even_share / parent->spawned;
    task->guess = parent->longest_child ? parent->longest_child : bfca_task_larger(parent->guess, team->now - parent->start);
    task->guess = bfca_task_larger(task->guess, task->even_share);
    task->how = team->threads > 1 && task->depth < 512 && task->guess > bfca_task_grain(team) ? BFCA_TASK_SPLIT : BFCA_TASK_PLAIN;
    /* While threads are short of work, their time is nearly free. */
    team->cost += --team->ready < 4 * team->threads && team->is_open ? 0.1 : 1;
    return task;
}

/* bfca: the first child of `owner` that is ready, or else the oldest of its descendants. Without an owner, any will do. */
static __attribute__((__unused__)) struct bfca_task *bfca_task_pick(struct bfca_task_team *team, struct bfca_task *owner)
{
    struct bfca_task *task, *best = 0, *above;
    for (task = owner ? owner->children : 0; task; task = task->sibling)
        if (task->link && !task->blockers)
            return bfca_task_take(team, task);
    for (task = team->queue; task && !best; task = task->queued) {
        for (above = task->parent; owner && above->depth > owner->depth;)
            above = above->parent;
        best = !task->blockers && (!owner || above == owner) ? task : 0;
    }
    return best ? bfca_task_take(team, best) : 0;
}

static void bfca_task_serve(struct bfca_task_team *team);

/* bfca: releases the lock, and starts one of OpenMP's tasks for each call that a thread could take. */
static __attribute__((__unused__)) void bfca_task_publish(struct bfca_task_team *team)
{
    int idle = team->is_open ? team->threads - 1 - team->servers : 0, more = idle < team->ready ? idle : team->ready;
    team->servers += more;
    __atomic_fetch_add(&team->changes, 1, __ATOMIC_RELAXED);
    bfca_task_unlock(&team->lock);
    for (; more > 0; more--) {
        #pragma omp task firstprivate(team)
        bfca_task_serve(team);
    }
}

static __attribute__((__unused__)) void bfca_task_run(struct bfca_task *task)
{
    struct bfca_task_team *team = task->team;
    struct bfca_task *outer = bfca_task_current, *later;
    bfca_task_current = task;
    *bfca_task_errno() = 0;
    task->start = bfca_task_clock();
    task->run(task, task->how);
    task->seconds = bfca_task_clock() - task->start;
    bfca_task_end_part(team, task->part, task->part->next);
    bfca_task_current = outer;
    bfca_task_free(&task->owned);
    bfca_task_lock(&team->lock);
    for (later = task->sibling; later; later = later->sibling)
        if (later->blockers && bfca_task_conflict(task, later))
            team->ready += --later->blockers == 0;
    team->now = task->start + task->seconds;
    task->parent->longest_child = bfca_task_larger(task->parent->longest_child, task->seconds);
    task->is_done = 1;
    task->parent->pending--;
    bfca_task_publish(team);
}

static void bfca_task_serve(struct bfca_task_team *team)
{
    struct bfca_task *task;
    while (bfca_task_lock(&team->lock), (task = bfca_task_pick(team, team->scope)))
        bfca_task_unlock(&team->lock), bfca_task_run(task);
    team->servers--;
    bfca_task_unlock(&team->lock);
}

/* bfca: whether the time has come for threads, and the machine has them. What the tasks themselves cost does not count. */
static __attribute__((__unused__)) int bfca_task_opens(struct bfca_task_team *team)
{
    if (team->is_open || team->threads < 2)
        return 0;
    if (!team->is_eager && !team->has_asked && bfca_task_clock() - team->start < 3e-4 + team->calls * team->weight * 1e-6)
        return 0;
    if (!team->has_asked++)
        team->threads = team->may_start() ? bfca_task_threads() : 1;
    return team->threads > 1;
}

static void bfca_task_wait(struct bfca_task *self);

/* bfca: waits with threads, which end with this join. They take the calls of its callers too, unless one of those could
   wait for what follows the join, or would start on a stack that is deep already. */
static __attribute__((__noinline__, __unused__)) void bfca_task_wait_with_threads(struct bfca_task *self)
{
    struct bfca_task_team *team = self->team;
    struct bfca_task *task;
    int is_deep = (__UINTPTR_TYPE__)team - (__UINTPTR_TYPE__)__builtin_frame_address(0) + 4096 > 1 << 18, hidden = 0;
    team->scope = team->is_ordered || is_deep ? self : 0;
    for (task = team->queue; task; task = task->queued)
        hidden += team->scope && task->parent != self && !task->blockers;
    team->ready -= hidden;
    team->is_open = 1;
    #pragma omp parallel firstprivate(team, self)
    if (bfca_task_thread() == 0) {
        bfca_task_lock(&team->lock), team->threads = bfca_task_team_size(), bfca_task_publish(team);
        bfca_task_wait(self);
        /* At the barrier this thread serves too. */
        bfca_task_lock(&team->lock), team->servers--, bfca_task_publish(team);
    }
    team->ready += hidden;
    team->is_open = team->servers = 0;
}

static void bfca_task_wait(struct bfca_task *self)
{
    struct bfca_task_team *team = self->team;
    struct bfca_task *task;
    int changes, tries, least;
    while (bfca_task_lock(&team->lock), self->pending) {
        if (!team->is_open && (bfca_task_unlock(&team->lock), bfca_task_opens(team))) {
            bfca_task_wait_with_threads(self);
            continue;
        }
        task = bfca_task_pick(team, self);
        changes = __atomic_load_n(&team->changes, __ATOMIC_RELAXED);
        least = 200 + team->ready;
        bfca_task_unlock(&team->lock);
        if (task)
            bfca_task_run(task);
        /* A search holds the lock, so the next one waits for a change, and the longer the more is queued. */
        for (tries = 0; !task && (tries < least || __atomic_load_n(&team->changes, __ATOMIC_RELAXED) == changes);)
            bfca_task_pause(&tries);
    }
    bfca_task_unlock(&team->lock);
}

/* bfca: waits for the calls that have been spawned, and adds up what they have counted. */
static __attribute__((__unused__)) void bfca_task_join(struct bfca_task *self)
{
    int own_errno = *bfca_task_errno();
    bfca_task_wait(self);
    for (self->joined_seconds = 0; self->children; self->children = self->children->sibling) {
        self->joined_seconds += self->children->seconds;
        self->children->run(self->children, BFCA_TASK_MERGE);
        bfca_task_free(&self->children->copies);
    }
    self->children_end = &self->children;
    self->unjoined = 0;
    *bfca_task_errno() = own_errno;
}

/* bfca: starts a group of calls. What the one before has left is no longer needed. */
static __attribute__((__unused__)) void bfca_task_begin(struct bfca_task *self)
{
    bfca_task_free(&self->owned);
    self->longest_child = self->spawned = self->plain = self->stretch = 0;
}

static __attribute__((__unused__)) int bfca_task_window(const struct bfca_task *self)
{
    return (self->weight < 8 ? 32 : self->weight < 64 ? 8 : 4) * self->team->threads;
}

/* bfca: whether a loop should join its calls before it makes more, since each holds memory until then. */
static __attribute__((__unused__)) int bfca_task_is_full(struct bfca_task *self)
{
    return self->unjoined >= bfca_task_window(self);
}

/* bfca: after such a join. If the calls were too small for tasks, a growing stretch of iterations does without. */
static __attribute__((__unused__)) void bfca_task_go_on(struct bfca_task *self)
{
    int are_small = self->joined_seconds < bfca_task_window(self) * self->weight * 1e-6;
    self->plain = self->stretch = !are_small ? 0 : self->stretch < 1 << 20 ? 2 * self->stretch + 256 : self->stretch;
    bfca_task_free(&self->owned);
}

static __inline__ __attribute__((__unused__)) int bfca_task_is_plain(struct bfca_task *self)
{
    return self->plain && !self->unjoined && self->plain--;
}

/* bfca: the same for a loop whose iterations each join their own calls. */
static __inline__ __attribute__((__unused__)) int bfca_task_skips(struct bfca_task *self)
{
    if (self->joined_seconds > 0) {
        int are_small = self->joined_seconds < self->weight * 5e-5;
        self->skips = self->skipped = !are_small ? 0 : self->skipped < 1 << 20 ? 2 * self->skipped + 1 : self->skipped;
        self->joined_seconds = 0;
    }
    return self->skips && self->skips--;
}

static __attribute__((__unused__)) void *bfca_task_new(struct bfca_task *self, __SIZE_TYPE__ size, void (*run)(struct bfca_task *, int))
{
    struct bfca_task *task = __builtin_memset(bfca_task_allocate(&self->owned, size), 0, sizeof *task);
    task->run = run;
    task->team = self->team;
    task->parent = self;
    task->children_end = &task->children;
    task->notes_end = &task->notes;
    return task;
}

/* bfca: a call may touch the bytes `start..end` from `origin`, in each of the rows `first..last`. */
static __attribute__((__unused__)) void bfca_task_claim(struct bfca_task *task, int is_write, const void *origin,
    bfca_task_long start, bfca_task_long end, bfca_task_long stride, bfca_task_long first, bfca_task_long last)
{
    struct bfca_task_claim *claim = &task->claims[task->claim_count];
    task->is_exclusive |= stride < 0;
    if (start < end && first < last) {
        claim->start = (bfca_task_long)(__UINTPTR_TYPE__)origin + first * stride + start;
        claim->width = end - start;
        claim->stride = stride > 0 ? stride : 0;
        claim->end = claim->start + (last - 1 - first) * stride + claim->width;
        claim->is_write = is_write;
        task->claim_count++;
        if (!task->parent->parent && claim->width * (last - first) >= 1 << 18)
            task->team->is_eager = 1;
    }
}

static __attribute__((__unused__)) void bfca_task_start(struct bfca_task *task)
{
    struct bfca_task *self = task->parent, *earlier;
    struct bfca_task_team *team = task->team;
    struct bfca_task_part *before = self->part;
    bfca_task_end_part(team, before, bfca_task_new_part(task, bfca_task_new_part(self, before->next)));
    bfca_task_lock(&team->lock);
    for (earlier = self->children; earlier; earlier = earlier->sibling)
        task->blockers += !earlier->is_done && bfca_task_conflict(earlier, task);
    task->link = team->queue_end;
    *self->children_end = *task->link = task;
    self->children_end = &task->sibling;
    team->queue_end = &task->queued;
    team->ready += !task->blockers;
    team->calls++;
    self->weight = team->weight = bfca_task_larger(team->weight, bfca_task_allocated / 2048.0);
    bfca_task_allocated = 0;
    self->spawned++;
    self->unjoined++;
    self->pending++;
    bfca_task_publish(team);
    *bfca_task_errno() = 0;
}

/* bfca: room for `size` bytes, of which the first `used` are copied. */
static __attribute__((__noinline__, __unused__)) void *bfca_task_copy(void **list, void *from, __SIZE_TYPE__ used, __SIZE_TYPE__ size)
{
    return from ? __builtin_memcpy(bfca_task_allocate(list, size > used ? size : used), from, used) : 0;
}

/* bfca: notes that a statement is to run after the join. */
static __attribute__((__unused__)) void *bfca_task_defer(struct bfca_task *self, int site, __SIZE_TYPE__ size)
{
    struct bfca_task_note *note = __builtin_memset(bfca_task_allocate(&self->owned, size), 0, size);
    note->site = site;
    self->unjoined++;
    *self->notes_end = note;
    self->notes_end = &note->next;
    return note;
}

/* bfca: the next note, unless it is for a later site than `last`. */
static __attribute__((__unused__)) struct bfca_task_note *bfca_task_next(struct bfca_task *self, int last)
{
    struct bfca_task_note *note = self->notes;
    if (!note || note->site > last)
        return 0;
    if (!(self->notes = note->next))
        self->notes_end = &self->notes;
    return note;
}

static __inline__ __attribute__((__unused__)) bfca_task_long bfca_task_min(bfca_task_long one, bfca_task_long other)
{
    return one < other ? one : other;
}

static __inline__ __attribute__((__unused__)) bfca_task_long bfca_task_max(bfca_task_long one, bfca_task_long other)
{
    return one > other ? one : other;
}

static __attribute__((__unused__)) int bfca_task_is_blank(const void *start, __SIZE_TYPE__ size)
{
    while (start && size && !((const char *)start)[size - 1])
        size--;
    return !size;
}

/* bfca: whether to try tasks. Once 32 tries have been too small for threads, there is one more each millisecond.
   A try with many tasks counts as several. */
static __inline__ __attribute__((__unused__)) int bfca_task_admits(struct bfca_task_credit *credit)
{
    if (credit->skip > 0)
        return credit->skip--, 0;
    if (credit->spent >= 32) {
        double now = bfca_task_clock(), earned = (now - credit->since) * 1000;
        if (earned < 1)
            return credit->skip = credit->spent++ < 96 ? 0 : 15, 0;
        credit->spent = earned < 32 ? 32 - (int)earned : 0;
    }
    return !bfca_task_current && !bfca_task_is_nested() && bfca_task_threads() > 1;
}

/* bfca: makes `root` the caller of the outermost call. */
static __attribute__((__unused__)) void bfca_task_enter(struct bfca_task *root, struct bfca_task_team *team, const struct bfca_task_credit *credit,
    int (*may_start)(void), int is_eager, int is_ordered)
{
    __builtin_memset(team, 0, sizeof *team);
    __builtin_memset(root, 0, sizeof *root);
    team->queue_end = &team->queue;
    team->first_part = bfca_task_new_part(root, 0);
    team->may_start = may_start;
    root->start = team->start = team->now = bfca_task_clock();
    team->threads = bfca_task_threads();
    team->is_eager = is_eager || credit->last_seconds > 5e-4;
    team->is_ordered = is_ordered;
    team->weight = 1;
    bfca_task_allocated = 0;
    root->team = team;
    root->children_end = &root->children;
    root->guess = 1;
    root->even_share = team->expected = credit->last_seconds && credit->last_seconds < 0.1 ? credit->last_seconds + 5e-4 : 0.1;
}

static __attribute__((__unused__)) void bfca_task_leave(struct bfca_task *root, struct bfca_task_credit *credit)
{
    double cost = root->team->calls * root->team->weight;
    bfca_task_end_part(root->team, root->part, 0);
    bfca_task_free(&root->owned);
    credit->spent = root->team->has_asked ? 0 : credit->spent + 1 + (cost < 1024 ? (int)cost / 32 : 32);
    credit->last_seconds = root->longest_child;
    credit->since = bfca_task_clock() + cost * 3e-5;
    *bfca_task_errno() = root->team->error;
}
#endif

//@ output
#ifndef BFCA_TASK_OUTPUT
#define BFCA_TASK_OUTPUT
extern void *bfca_task_open(char **, __SIZE_TYPE__ *) __asm__("open_memstream");
extern int bfca_task_print(void *, const char *, __builtin_va_list) __asm__("vfprintf");
extern long bfca_task_tell(void *) __asm__("ftell");
extern int bfca_task_put(int, void *) __asm__("fputc");

/* bfca: waits until all that comes before this point is done, and runs the first of that if no thread does. */
static __attribute__((__unused__)) void bfca_task_await(void)
{
    struct bfca_task *self = bfca_task_current, *first;
    struct bfca_task_team *team = self->team;
    struct bfca_task_part *before = self->part;
    int tries = 0;
    bfca_task_end_part(team, before, bfca_task_new_part(self, before->next));
    while (bfca_task_lock(&team->pen), bfca_task_drain(team), team->first_part != self->part) {
        bfca_task_lock(&team->lock);
        /* A task whose part is done may be gone. */
        first = __atomic_load_n(&team->first_part->is_done, __ATOMIC_ACQUIRE) ? 0 : team->first_part->task;
        first = first && first->link && !first->blockers ? bfca_task_take(team, first) : 0;
        bfca_task_unlock(&team->lock);
        bfca_task_unlock(&team->pen);
        /* Split, it could wait here again, with all these frames at each of its levels. */
        if (first)
            first->how = BFCA_TASK_PLAIN, bfca_task_run(first);
        else
            bfca_task_pause(&tries);
    }
    *bfca_task_errno() = team->error;
    bfca_task_unlock(&team->pen);
}

/* bfca: where the running task writes what is meant for `target`. At most some 64 MB are held back. */
static __attribute__((__unused__)) void *bfca_task_stream(void *target)
{
    struct bfca_task *self = bfca_task_current;
    struct bfca_task_part *part = self->part;
    if (part->stream && part->written > 1 << 16) {
        if (__atomic_load_n(&self->team->held, __ATOMIC_RELAXED) > 1 << 26)
            bfca_task_await();
        else
            bfca_task_end_part(self->team, part, bfca_task_new_part(self, part->next));
    }
    part = self->part;
    if (!part->stream && !(part->stream = bfca_task_open(&part->text, &part->size)))
        return bfca_task_await(), target;
    if (!part->piece_count || part->pieces[part->piece_count - 1].target != target) {
        __SIZE_TYPE__ count = part->piece_count++;
        if (!(count & (count - 1)) && !(part->pieces = __builtin_realloc(part->pieces, (2 * count + 1) * sizeof *part->pieces)))
            __builtin_abort();
        part->pieces[count].target = target;
        part->pieces[count].start = (__SIZE_TYPE__)bfca_task_tell(part->stream);
    }
    return part->stream;
}

static __attribute__((__unused__)) void bfca_task_fprintf(void *target, const char *format, ...)
{
    void *stream = bfca_task_stream(target);
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    bfca_task_current->part->written += (unsigned)bfca_task_print(stream, format, arguments);
    __builtin_va_end(arguments);
}

static __attribute__((__unused__)) void bfca_task_fwrite(const void *items, __SIZE_TYPE__ size, __SIZE_TYPE__ count, void *target)
{
    bfca_task_write(items, size, count, bfca_task_stream(target));
    bfca_task_current->part->written += size * count;
}

static __attribute__((__unused__)) void bfca_task_fputs(const char *text, void *target)
{
    bfca_task_fwrite(text, 1, __builtin_strlen(text), target);
}

static __attribute__((__unused__)) void bfca_task_fputc(int letter, void *target)
{
    bfca_task_put(letter, bfca_task_stream(target));
    bfca_task_current->part->written++;
}
#endif

//# A call that the original would not have come to may fault. It then waits for the one that ends the program.
//# The structs are Linux's, and so are the flags: SA_ONSTACK with SA_NODEFER, and SS_DISABLE.
//@ faults
#ifndef BFCA_TASK_FAULTS
#define BFCA_TASK_FAULTS
struct bfca_task_action { void (*handler)(int); char mask[128]; int flags; void *rest[8]; };
extern int bfca_task_sigaction(int, const void *, void *) __asm__("sigaction");
extern int bfca_task_sigaltstack(const void *, void *) __asm__("sigaltstack");

static __attribute__((__unused__)) void bfca_task_fault(int number)
{
    struct bfca_task_action fatal = {0, "", 0, {0}};
    if (bfca_task_current)
        bfca_task_await();
    bfca_task_sigaction(number, &fatal, 0);
}

/* bfca: catches SIGILL, SIGBUS, SIGFPE and SIGSEGV and keeps their handlers in `kept`, or puts those back. */
static __attribute__((__unused__)) void bfca_task_handle_faults(struct bfca_task_action *kept, int catches)
{
    struct bfca_task_action own = {bfca_task_fault, "", 0x48000000, {0}};
    int at;
    for (at = 0; at < 4; at++)
        bfca_task_sigaction("\4\7\10\13"[at], catches ? &own : kept + at, catches ? kept + at : 0);
}

/* bfca: the fault may be an overflow, and the handler may have to make earlier calls. So it gets a stack of its own. */
static __attribute__((__unused__)) void bfca_task_spare_stack(void)
{
    static __thread struct { void *start; int flags; __SIZE_TYPE__ size; } stack;
    if (stack.start || bfca_task_sigaltstack(0, &stack) != 0 || stack.flags != 2)
        return;
    stack.flags = 0;
    stack.size = 1 << 23;
    if ((stack.start = __builtin_malloc(stack.size)))
        bfca_task_sigaltstack(&stack, 0);
}
#endif

//@ trees
#ifndef BFCA_TASK_TREES
#define BFCA_TASK_TREES
/* bfca: the nodes that a walk has come to, in a hash table. */
struct bfca_task_seen { const void **nodes; __SIZE_TYPE__ size, count; int has_failed; };

/* bfca: false if the node has been seen before, or there is no room to tell. */
static __attribute__((__unused__)) int bfca_task_visit(struct bfca_task_seen *seen, const void *node)
{
    __SIZE_TYPE__ at;
    /* The walk's frames may be larger than the function's, so it gives up on a very deep tree. */
    seen->has_failed |= (__UINTPTR_TYPE__)seen - (__UINTPTR_TYPE__)__builtin_frame_address(0) + 4096 > 1 << 19;
    if (node && !seen->has_failed && 2 * seen->count >= seen->size) {
        struct bfca_task_seen larger = {0, 0, 0, 0};
        int own_errno = *bfca_task_errno();
        larger.size = seen->size ? 4 * seen->size : 256;
        larger.has_failed = !(larger.nodes = __builtin_calloc(larger.size, sizeof *larger.nodes));
        for (at = 0; at < seen->size; at++)
            bfca_task_visit(&larger, seen->nodes[at]);
        __builtin_free(seen->nodes);
        *seen = larger;
        *bfca_task_errno() = own_errno;
    }
    if (!node || seen->has_failed)
        return !seen->has_failed;
    /* Nodes of one page stay near each other, as they are in the caches. */
    at = (__UINTPTR_TYPE__)node / 16 + ((__UINTPTR_TYPE__)node >> 12) * 2654435761u;
    while (seen->nodes[at &= seen->size - 1] && seen->nodes[at] != node)
        at += 257;
    seen->has_failed = seen->nodes[at] != 0;
    seen->nodes[at] = node;
    seen->count++;
    return !seen->has_failed;
}
#endif
