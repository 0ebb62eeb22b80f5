//# The runtime of staged loops. Its names are fixed, and a guard leaves one copy in a unit. It needs no header.
//#
//# Each thread goes round `bfca_stage_next`. That gives it the head, which one thread runs at a time and which fills a
//# ring of frames, one for each iteration. Or it gives it a batch of frames, whose middles it runs, and which record
//# their ordered statements in a log. Batches are numbered, and their logs are replayed in that order: by their own
//# thread if possible, since it has them in its cache. A middle that cannot go on by recording waits until its batch has
//# the turn, and from then on each record is replayed at once.

//# All that a file needs whose functions record.
//@ pen
#ifndef BFCA_STAGE_PEN
#define BFCA_STAGE_PEN
/* bfca: where an iteration of a staged loop notes down what must be done in order. */
struct bfca_stage_pen {
    char *bfca_at, *bfca_limit;
    const char *bfca_draws;
    unsigned bfca_site;
    void (*bfca_spill)(struct bfca_stage_pen *);
    void *(*bfca_keep)(struct bfca_stage_pen *, const void *, __SIZE_TYPE__);
};
extern __thread struct bfca_stage_pen *bfca_stage_now;
__attribute__((__weak__, __visibility__("default"))) __thread struct bfca_stage_pen *bfca_stage_now;
extern int *bfca_stage_errno(void) __asm__("__errno_location");
enum { BFCA_STAGE_UNSET = -1 }; /* what `errno` has in a stage until that sets it, even to 0 */

static __inline__ __attribute__((__unused__)) int bfca_stage_records(unsigned bfca_site)
{
    return bfca_stage_now && bfca_stage_now->bfca_site == bfca_site;
}

static __inline__ __attribute__((__unused__)) void bfca_stage_put(struct bfca_stage_pen *bfca_pen, void *bfca_end)
{
    bfca_pen->bfca_at = bfca_end;
    if (__builtin_expect(bfca_pen->bfca_at > bfca_pen->bfca_limit, 0))
        bfca_pen->bfca_spill(bfca_pen);
}

/* bfca: the fence keeps a compiler from loading the generator's state before the test, while the head changes it. */
static __inline__ __attribute__((__unused__)) int bfca_stage_has_drawn(unsigned bfca_site)
{
    if (bfca_stage_records(bfca_site))
        return 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return 0;
}

static __inline__ __attribute__((__unused__)) const void *bfca_stage_draw(__SIZE_TYPE__ bfca_size)
{
    return (bfca_stage_now->bfca_draws += bfca_size) - bfca_size;
}

static __inline__ __attribute__((__unused__)) void *bfca_stage_string(struct bfca_stage_pen *bfca_pen, const void *bfca_text)
{
    return bfca_text ? bfca_pen->bfca_keep(bfca_pen, bfca_text, __builtin_strlen(bfca_text) + 1) : 0;
}
#endif

//# All that any head needs.
//@ heads
#ifndef BFCA_STAGE_HEADS
#define BFCA_STAGE_HEADS
__extension__ typedef long long bfca_stage_long;

static __inline__ __attribute__((__unused__)) int bfca_stage_take_errno(void)
{
    const int error = *bfca_stage_errno();
    *bfca_stage_errno() = BFCA_STAGE_UNSET;
    return error;
}
#endif

//# Times are in seconds. The clock goes by its Fortran name, since `bfca auto` replays the readings of the others.
//# A log has room for one more record beyond its limit.
//@ runtime
#ifndef BFCA_STAGE
#define BFCA_STAGE
extern int bfca_stage_thread(void) __asm__("omp_get_thread_num");
extern int bfca_stage_team(void) __asm__("omp_get_num_threads");
extern int bfca_stage_most_threads(void) __asm__("omp_get_max_threads");
extern int bfca_stage_is_nested(void) __asm__("omp_in_parallel");
extern double bfca_stage_clock(void) __asm__("omp_get_wtime_");
extern int bfca_stage_sleep(unsigned) __asm__("usleep");
extern char *bfca_stage_getenv(const char *) __asm__("getenv");
extern long bfca_stage_number(const char *) __asm__("atol");
enum { BFCA_STAGE_LOGS = 3, BFCA_STAGE_SLACK = 4096, BFCA_STAGE_ARENA = 1 << 18, BFCA_STAGE_LONGEST_LOG = 1 << 23 };
enum { BFCA_STAGE_IDLE, BFCA_STAGE_HEAD, BFCA_STAGE_MIDDLE };

struct bfca_stage_buffer { void *bytes; const void *origin; __SIZE_TYPE__ size, room; };
struct bfca_stage_log { char *start, *end, *arena; long room, kept; bfca_stage_long turn, last; int error, is_busy; };

struct bfca_stage_worker {
    struct bfca_stage_pen pen;
    struct bfca_stage *stage;
    struct bfca_stage_log *log, logs[BFCA_STAGE_LOGS];
    bfca_stage_long first, at, last, position;
    long batch, frame_bytes, mask, strikes;
    char *frames;
    double since, until_turn, waited, took;
    int state, has_turn, is_ending, is_working, reads;
    unsigned long thread;
    void *mark[64], *signals[32];
};

/* bfca: one for each staged loop. The first four members are set where it is declared. */
struct bfca_stage {
    unsigned bfca_site;
    void (*bfca_tail)(void **, char *, char *);
    int bfca_buffers, bfca_reads;
    int is_taken, threads, rest;
    void **shared, *stream;
    void (*abandon)(struct bfca_stage_worker *), (*clear)(struct bfca_stage_worker *);
    long count, frame_bytes, fixed_batch;
    char *ring, *frames;
    struct bfca_stage_worker *workers;
    struct bfca_stage_log **ready;
    struct bfca_stage_node { const void *address; bfca_stage_long bucket, before; } *nodes;
    double since, took;
    int is_stopped, gives_up, exit, was_interrupted;
    char gap_1[128];
    int head_lock, head_exit, head_error, has_ended;
    bfca_stage_long produced;
    int claim_lock;
    bfca_stage_long claimed, batches;
    char gap_2[128];
    int tail_lock, error;
    bfca_stage_long turn, done;
    char gap_3[128];
};

#define BFCA_STAGE_GET(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define BFCA_STAGE_SET(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define BFCA_STAGE_TRY(lock) (!__atomic_load_n(&(lock), __ATOMIC_RELAXED) && !__atomic_exchange_n(&(lock), 1, __ATOMIC_ACQUIRE))

/* bfca: spins at first, then leaves the core to others, and at last sleeps. */
static void bfca_stage_pause(long round)
{
    if (round > 4000)
        bfca_stage_sleep(round > 6000 ? 1000 : 50);
    else if (round > 200)
        bfca_turn_yield();
#if defined __x86_64__ || defined __i386__
    else
        __builtin_ia32_pause();
#endif
}

/* bfca: runs a record that a callee has made, which starts with its own function. */
static __inline__ __attribute__((__unused__)) char *bfca_stage_call(char *record)
{
    char *(*replay)(char *);
    __builtin_memcpy(&replay, record + 1, sizeof replay);
    return replay(record);
}

static void bfca_stage_replay(struct bfca_stage_worker *self, struct bfca_stage_log *log)
{
    const int state = self->state;
    const unsigned site = self->pen.bfca_site;
    self->state = BFCA_STAGE_IDLE;
    self->pen.bfca_site = 0;
    if (log->end > log->start)
        self->stage->bfca_tail(self->stage->shared, log->start, log->end);
    log->end = log->start;
    log->kept = 0;
    self->pen.bfca_site = site;
    self->state = state;
}

/* bfca: replays the logs whose turn it is: its own, and those of other threads too if it has time for them. */
static void bfca_stage_help(struct bfca_stage_worker *self, int has_time)
{
    struct bfca_stage *const stage = self->stage;
    const int slots = BFCA_STAGE_LOGS * stage->threads;
    for (;;) {
        struct bfca_stage_log *log = BFCA_STAGE_GET(stage->ready[BFCA_STAGE_GET(stage->turn) % slots]);
        if (!log || !(has_time || (log >= self->logs && log < self->logs + BFCA_STAGE_LOGS)) || !BFCA_STAGE_TRY(stage->tail_lock))
            return;
        log = BFCA_STAGE_GET(stage->ready[stage->turn % slots]);
        if (log) {
            BFCA_STAGE_SET(stage->ready[stage->turn % slots], (struct bfca_stage_log *)0);
            *bfca_stage_errno() = stage->error;
            bfca_stage_replay(self, log);
            stage->error = log->error != BFCA_STAGE_UNSET ? log->error : *bfca_stage_errno();
            BFCA_STAGE_SET(stage->done, log->last);
            BFCA_STAGE_SET(stage->turn, log->turn + 1);
            BFCA_STAGE_SET(log->is_busy, 0);
        }
        BFCA_STAGE_SET(stage->tail_lock, 0);
    }
}

/* bfca: returns when all that comes before this point of the loop has been done. */
static void bfca_stage_wait(void)
{
    struct bfca_stage_worker *const self = (struct bfca_stage_worker *)bfca_stage_now;
    struct bfca_stage *const stage = self->stage;
    const int state = self->state, error = *bfca_stage_errno();
    long round = 0;
    if (state == BFCA_STAGE_IDLE || self->has_turn)
        return;
    self->state = BFCA_STAGE_IDLE;
    if (state == BFCA_STAGE_HEAD)
        BFCA_STAGE_SET(stage->produced, self->at);
    else
        self->until_turn = bfca_stage_clock() - self->since;
    while (state == BFCA_STAGE_HEAD ? BFCA_STAGE_GET(stage->done) != self->at : BFCA_STAGE_GET(stage->turn) != self->log->turn) {
        if (BFCA_STAGE_GET(stage->is_stopped))
            stage->abandon(self);
        bfca_stage_help(self, 1);
        bfca_stage_pause(round++);
    }
    *bfca_stage_errno() = stage->error;
    if (state == BFCA_STAGE_MIDDLE) {
        self->waited = bfca_stage_clock() - self->since - self->until_turn;
        self->log->end = self->pen.bfca_at;
        bfca_stage_replay(self, self->log);
        self->pen.bfca_limit = self->pen.bfca_at = self->log->start;
        self->has_turn = 1;
    }
    if (error != BFCA_STAGE_UNSET)
        *bfca_stage_errno() = error;
    self->state = state;
}

static void bfca_stage_spill(struct bfca_stage_pen *pen)
{
    struct bfca_stage_worker *const self = (struct bfca_stage_worker *)pen;
    struct bfca_stage_log *const log = self->log;
    const long used = pen->bfca_at - log->start;
    const int error = *bfca_stage_errno();
    char *larger = 0;
    if (self->has_turn) {
        log->end = pen->bfca_at;
        pen->bfca_at = log->start;
        bfca_stage_replay(self, log);
        return;
    }
    self->state = BFCA_STAGE_IDLE;
    if (log->room < BFCA_STAGE_LONGEST_LOG && (larger = __builtin_realloc(log->start, 2 * (__SIZE_TYPE__)log->room)) != 0) {
        log->start = larger;
        log->room *= 2;
        pen->bfca_at = larger + used;
        pen->bfca_limit = larger + log->room - BFCA_STAGE_SLACK;
    }
    self->state = BFCA_STAGE_MIDDLE;
    *bfca_stage_errno() = error;
    if (!larger)
        bfca_stage_wait();
}

/* bfca: a copy that lasts until the log is replayed, or else the bytes themselves once it is their turn. */
static void *bfca_stage_keep(struct bfca_stage_pen *pen, const void *bytes, __SIZE_TYPE__ size)
{
    struct bfca_stage_worker *const self = (struct bfca_stage_worker *)pen;
    struct bfca_stage_log *const log = self->log;
    char *const copy = log->arena + log->kept;
    if (self->has_turn || !bytes || size > (__SIZE_TYPE__)(BFCA_STAGE_ARENA - log->kept)) {
        bfca_stage_wait();
        return (void *)(__UINTPTR_TYPE__)bytes;
    }
    log->kept += (long)size;
    return __builtin_memcpy(copy, bytes, size);
}

/* bfca: a batch takes a small part of an entry's time, and at most a tenth of a millisecond. */
static void bfca_stage_resize(struct bfca_stage_worker *self, double now)
{
    struct bfca_stage *const stage = self->stage;
    const double count = (double)(self->at - self->first), entry = now - stage->since > stage->took ? now - stage->since : stage->took;
    const double bytes = (double)(self->log->end - self->log->start + self->log->kept), part = entry / (12 * stage->threads);
    const long most = stage->count / (2 * stage->threads);
    double fitting;
    self->took = now - self->since - self->waited;
    fitting = count * (part < 3e-6 ? 3e-6 : part > 1e-4 ? 1e-4 : part) / (self->took + 1e-9);
    if (bytes * fitting > 65536 * count)
        fitting = 65536 * count / bytes;
    if (self->has_turn && self->until_turn < 0.9 * self->took && fitting > count / 2)
        fitting = count / 2;
    self->batch = fitting < 1 ? 1 : fitting > 2.0 * (double)self->batch ? 2 * self->batch : (long)fitting;
    self->batch = stage->fixed_batch ? stage->fixed_batch : self->batch;
    self->batch = self->batch > most ? most : self->batch;
    /* Iterations that keep waiting for their turn, with little done by then, are faster on one thread. */
    if (self->has_turn && self->waited > 0 && count < 2 && (self->until_turn < 1e-6 || self->until_turn < 0.2 * self->took))
        self->strikes += !stage->fixed_batch && self->took < 1e-3;
    else
        self->strikes -= self->strikes > 0;
    if (self->strikes > 500)
        BFCA_STAGE_SET(stage->gives_up, 1);
}

/* bfca: gives back the head, or hands in the batch's log. */
static void bfca_stage_hand_in(struct bfca_stage_worker *self)
{
    struct bfca_stage *const stage = self->stage;
    const int state = self->state, error = *bfca_stage_errno();
    self->state = BFCA_STAGE_IDLE;
    self->pen.bfca_site = 0;
    if (state == BFCA_STAGE_HEAD) {
        stage->head_error = error;
        BFCA_STAGE_SET(stage->produced, self->at);
        BFCA_STAGE_SET(stage->has_ended, self->is_ending);
        BFCA_STAGE_SET(stage->head_lock, 0);
    } else if (state == BFCA_STAGE_MIDDLE) {
        self->log->end = self->pen.bfca_at;
        self->log->error = error;
        if (self->has_turn)
            stage->error = error;
        bfca_stage_resize(self, bfca_stage_clock());
        self->has_turn = 0;
        BFCA_STAGE_SET(stage->ready[self->log->turn % (BFCA_STAGE_LOGS * stage->threads)], self->log);
    }
}

static int bfca_stage_take_head(struct bfca_stage_worker *self, bfca_stage_long wanted)
{
    struct bfca_stage *const stage = self->stage;
    const bfca_stage_long room = BFCA_STAGE_GET(stage->done) + stage->count;
    if (BFCA_STAGE_GET(stage->produced) >= room || !BFCA_STAGE_TRY(stage->head_lock))
        return 0;
    if (stage->has_ended) {
        BFCA_STAGE_SET(stage->head_lock, 0);
        return 0;
    }
    self->at = stage->produced;
    self->is_ending = BFCA_STAGE_GET(stage->gives_up);
    self->last = self->is_ending || self->at > room ? self->at : self->at + wanted < room ? self->at + wanted : room;
    self->state = BFCA_STAGE_HEAD;
    *bfca_stage_errno() = stage->head_error;
    return 1;
}

static int bfca_stage_take_batch(struct bfca_stage_worker *self, struct bfca_stage_log *log)
{
    struct bfca_stage *const stage = self->stage;
    if (!BFCA_STAGE_TRY(stage->claim_lock))
        return 0;
    self->first = self->at = stage->claimed;
    self->last = BFCA_STAGE_GET(stage->produced);
    self->last = self->last > self->at + self->batch ? self->at + self->batch : self->last;
    log->turn = stage->batches;
    stage->batches += self->last > self->at;
    BFCA_STAGE_SET(stage->claimed, self->last);
    BFCA_STAGE_SET(stage->claim_lock, 0);
    if (self->last == self->at)
        return 0;
    log->last = self->last;
    log->is_busy = 1;
    self->log = log;
    self->pen.bfca_at = log->start;
    self->pen.bfca_limit = log->start + log->room - BFCA_STAGE_SLACK;
    self->pen.bfca_site = stage->bfca_site;
    self->waited = 0;
    self->since = bfca_stage_clock();
    self->state = BFCA_STAGE_MIDDLE;
    *bfca_stage_errno() = BFCA_STAGE_UNSET;
    /* What a long iteration prints should not wait for its end. */
    if (self->took > 0.02 && BFCA_STAGE_GET(stage->turn) == log->turn) {
        bfca_stage_wait();
        self->until_turn = 1e9;
    }
    return 1;
}

/* bfca: finds a thread its next work: BFCA_STAGE_HEAD, BFCA_STAGE_MIDDLE, or 0 when none is left. */
static int bfca_stage_next(struct bfca_stage_worker *self)
{
    struct bfca_stage *const stage = self->stage;
    const int had_head = self->state == BFCA_STAGE_HEAD;
    long round;
    bfca_stage_hand_in(self);
    for (round = 0; !BFCA_STAGE_GET(stage->is_stopped); round++) {
        struct bfca_stage_log *log = 0;
        bfca_stage_long waiting;
        int at, busy = 0, has_ended;
        bfca_stage_help(self, round > 50 || self->took > 5e-4);
        for (at = BFCA_STAGE_LOGS; at-- > 0;)
            if (BFCA_STAGE_GET(self->logs[at].is_busy))
                busy++;
            else
                log = &self->logs[at];
        has_ended = BFCA_STAGE_GET(stage->has_ended);
        waiting = BFCA_STAGE_GET(stage->produced);
        waiting -= BFCA_STAGE_GET(stage->claimed);
        if (has_ended && waiting <= 0 && !busy)
            break;
        /* A head that waits for input leaves a batch short. */
        if (log && waiting > 0 && (waiting >= self->batch || has_ended || had_head || round > 100) && bfca_stage_take_batch(self, log))
            return BFCA_STAGE_MIDDLE;
        if (log && !has_ended && waiting < self->batch && bfca_stage_take_head(self, waiting > 0 ? self->batch - waiting : self->batch))
            return BFCA_STAGE_HEAD;
        bfca_stage_pause(round);
    }
    BFCA_STAGE_SET(self->is_working, 0);
    if (stage->clear)
        stage->clear(self);
    bfca_stage_now = 0;
    bfca_turn_now.threads = 0;
    bfca_turn_now.wait = 0;
    return 0;
}

/* bfca: the frame of the thread's next iteration, or none at the end of its run. */
static __inline__ void *bfca_stage_frame(struct bfca_stage_worker *self)
{
    return self->at < self->last ? self->frames + (self->at & self->mask) * self->frame_bytes : 0;
}

static __inline__ __attribute__((__unused__)) int bfca_stage_is_linked(const int *mark)
{
    return mark != 0;
}

static __inline__ void bfca_stage_step(struct bfca_stage_worker *self)
{
    self->at++;
}

/* bfca: the next read may block, so a head that reads hands on each iteration at once. */
static __inline__ void bfca_stage_publish(struct bfca_stage_worker *self)
{
    self->at++;
    if (self->reads)
        BFCA_STAGE_SET(self->stage->produced, self->at);
}

/* bfca: the head has come to the loop's end, which is exit 1, or to another exit. */
static __inline__ int bfca_stage_finish(struct bfca_stage_worker *self, int exit)
{
    self->stage->head_exit = exit;
    self->last = self->at;
    return self->is_ending = 1;
}

static struct bfca_stage_worker *bfca_stage_join(struct bfca_stage *stage)
{
    struct bfca_stage_worker *const self = &stage->workers[bfca_stage_thread()];
    int at;
    for (at = 0; at < BFCA_STAGE_LOGS; at++)
        self->logs[at].is_busy = 0, self->logs[at].kept = 0;
    self->state = BFCA_STAGE_IDLE;
    self->has_turn = 0;
    self->strikes = 0;
    self->took = 0;
    self->batch = stage->fixed_batch && stage->fixed_batch <= stage->count / (2 * stage->threads) ? stage->fixed_batch
                : stage->took > 0 && stage->took < 2e-3 && self->batch ? self->batch : 1;
    if (bfca_stage_team() < 2)
        BFCA_STAGE_SET(stage->gives_up, 1);
    bfca_stage_now = &self->pen;
    bfca_turn_now.threads = 1;
    bfca_turn_now.wait = bfca_stage_wait;
    return self;
}

static void bfca_stage_release(struct bfca_stage *stage)
{
    long at;
    for (at = 0; stage->workers && at < BFCA_STAGE_LOGS * stage->threads; at++) {
        __builtin_free(stage->workers[at / BFCA_STAGE_LOGS].logs[at % BFCA_STAGE_LOGS].start);
        __builtin_free(stage->workers[at / BFCA_STAGE_LOGS].logs[at % BFCA_STAGE_LOGS].arena);
    }
    for (at = 0; stage->frames && at < stage->bfca_buffers * stage->count; at++)
        __builtin_free(((struct bfca_stage_buffer *)(void *)(stage->frames + at / stage->bfca_buffers * stage->frame_bytes))[at % stage->bfca_buffers].bytes);
    __builtin_free(stage->ring), __builtin_free(stage->workers), __builtin_free(stage->ready), __builtin_free(stage->nodes);
    stage->ring = stage->frames = 0, stage->workers = 0, stage->ready = 0, stage->nodes = 0;
    stage->threads = 0;
}

/* bfca: the ring has at most 2 MB of frames, or eight for each thread. */
static int bfca_stage_reserve(struct bfca_stage *stage, int threads, long frame_bytes)
{
    const char *const batch = bfca_stage_getenv("BFCA_BATCH");
    int at, is_whole;
    bfca_stage_release(stage);
    stage->fixed_batch = batch && bfca_stage_number(batch) > 0 ? bfca_stage_number(batch) : 0;
    stage->threads = threads;
    stage->frame_bytes = frame_bytes;
    stage->count = 16;
    while (stage->count < 8 * threads || (stage->count < (stage->bfca_buffers ? 128 : 2048) * threads && stage->count * frame_bytes <= 1 << 20))
        stage->count *= 2;
    stage->ring = __builtin_calloc((__SIZE_TYPE__)(stage->count * frame_bytes + 4096), 1);
    stage->frames = stage->ring ? stage->ring + -(__UINTPTR_TYPE__)stage->ring % 4096 : 0; /* for any alignment */
    stage->nodes = __builtin_calloc((__SIZE_TYPE__)stage->count, sizeof *stage->nodes);
    stage->workers = __builtin_calloc((__SIZE_TYPE__)threads, sizeof *stage->workers);
    stage->ready = __builtin_calloc((__SIZE_TYPE__)threads, BFCA_STAGE_LOGS * sizeof *stage->ready);
    is_whole = stage->frames && stage->nodes && stage->workers && stage->ready;
    for (at = 0; is_whole && at < BFCA_STAGE_LOGS * threads; at++) {
        struct bfca_stage_worker *const worker = &stage->workers[at / BFCA_STAGE_LOGS];
        struct bfca_stage_log *const log = &worker->logs[at % BFCA_STAGE_LOGS];
        worker->stage = stage;
        worker->frames = stage->frames, worker->frame_bytes = frame_bytes, worker->mask = stage->count - 1;
        worker->reads = stage->bfca_reads;
        worker->pen.bfca_spill = bfca_stage_spill, worker->pen.bfca_keep = bfca_stage_keep;
        log->room = 1 << 16;
        log->start = __builtin_malloc((__SIZE_TYPE__)log->room);
        log->arena = __builtin_malloc(BFCA_STAGE_ARENA);
        is_whole = log->start && log->arena;
    }
    if (!is_whole)
        bfca_stage_release(stage);
    return is_whole;
}

/* bfca: whether the loop can run in stages now. Its memory is kept from one short entry to the next. */
static int bfca_stage_begin(struct bfca_stage *stage, void **shared, __SIZE_TYPE__ frame_bytes)
{
    const int error = *bfca_stage_errno(), threads = bfca_stage_most_threads();
    int is_ready;
    if (threads < 2 || bfca_turn_now.threads || bfca_stage_is_nested() || !BFCA_STAGE_TRY(stage->is_taken))
        return 0;
    is_ready = stage->rest-- <= 0 && ((stage->threads == threads && stage->frame_bytes == (long)frame_bytes) || bfca_stage_reserve(stage, threads, (long)frame_bytes));
    *bfca_stage_errno() = error;
    if (!is_ready) {
        BFCA_STAGE_SET(stage->is_taken, 0);
        return 0;
    }
    __builtin_memset(stage->ready, 0, BFCA_STAGE_LOGS * (__SIZE_TYPE__)threads * sizeof *stage->ready);
    stage->shared = shared;
    stage->error = error;
    stage->is_stopped = stage->gives_up = stage->exit = stage->was_interrupted = 0;
    stage->head_lock = stage->head_exit = stage->has_ended = 0;
    stage->head_error = BFCA_STAGE_UNSET;
    /* Iterations are numbered on from the last entry's, so that the table of nodes needs no clearing. */
    stage->done = stage->claimed = stage->produced += 2 * stage->count;
    stage->turn = stage->batches = 0;
    stage->since = bfca_stage_clock();
    return 1;
}

/* bfca: the exit by which the loop was left, negative for the middle's. With 0 the original is to do the rest. */
static int bfca_stage_end(struct bfca_stage *stage)
{
    const int exit = stage->is_stopped ? stage->exit : stage->head_exit;
    const int error = !stage->is_stopped && stage->head_error != BFCA_STAGE_UNSET ? stage->head_error : stage->error;
    stage->took = bfca_stage_clock() - stage->since;
    stage->rest = stage->gives_up ? 16 : 0;
    if (stage->took > 0.2)
        bfca_stage_release(stage);
    BFCA_STAGE_SET(stage->is_taken, 0);
    *bfca_stage_errno() = error;
    return exit;
}
#endif

//@ nodes
#ifndef BFCA_STAGE_NODES
#define BFCA_STAGE_NODES
/* bfca: notes the node of the head's iteration, and says whether one that is still under way has it too. */
static int bfca_stage_is_in_use(struct bfca_stage_worker *self, const void *address)
{
    struct bfca_stage_node *const nodes = self->stage->nodes, *const own = &nodes[self->at & self->mask];
    struct bfca_stage_node *const first = &nodes[((unsigned)((__UINTPTR_TYPE__)address >> 3) * 2654435761u >> 12) & (unsigned)self->mask];
    const bfca_stage_long done = BFCA_STAGE_GET(self->stage->done);
    bfca_stage_long other = first->bucket;
    while (other >= done && nodes[other & self->mask].address != address)
        other = nodes[other & self->mask].before;
    own->address = address;
    own->before = first->bucket;
    first->bucket = self->at;
    return other >= done;
}
#endif

//@ views
#ifndef BFCA_STAGE_VIEWS
#define BFCA_STAGE_VIEWS
/* bfca: moves those of some pointers that lead into an object to the same places in its copy. */
static void bfca_stage_move(const void *pointers, __SIZE_TYPE__ bytes, const void *origin, __SIZE_TYPE__ size, const void *copy)
{
    char *const first = (char *)(__UINTPTR_TYPE__)pointers, *at, *pointer;
    for (at = first; origin && at < first + bytes; at += sizeof pointer) {
        __builtin_memcpy(&pointer, at, sizeof pointer);
        if ((__UINTPTR_TYPE__)pointer - (__UINTPTR_TYPE__)origin < size) {
            pointer = (char *)((__UINTPTR_TYPE__)copy + ((__UINTPTR_TYPE__)pointer - (__UINTPTR_TYPE__)origin));
            __builtin_memcpy(at, &pointer, sizeof pointer);
        }
    }
}
#endif

//@ buffers
#ifndef BFCA_STAGE_BUFFERS
#define BFCA_STAGE_BUFFERS
extern __SIZE_TYPE__ bfca_stage_size_of(const void *) __asm__("malloc_usable_size");

/* bfca: the iteration's own copy of an allocation. After a large one the original loop takes over. */
static __attribute__((__unused__)) void bfca_stage_copy(struct bfca_stage_worker *self, struct bfca_stage_buffer *buffer, const void *bytes)
{
    const __SIZE_TYPE__ size = bfca_stage_size_of(bytes);
    const int error = *bfca_stage_errno();
    if (size > 1 << 18) {
        BFCA_STAGE_SET(self->stage->gives_up, 1);
        self->last = self->at + 1;
    }
    if (size > buffer->room) {
        __builtin_free(buffer->bytes);
        buffer->bytes = __builtin_malloc(buffer->room = size);
        if (!buffer->bytes)
            __builtin_abort();
    }
    *bfca_stage_errno() = error;
    buffer->origin = bytes;
    buffer->size = size;
    if (bytes)
        __builtin_memcpy(buffer->bytes, bytes, size);
}

static __attribute__((__unused__)) void bfca_stage_move_to(const void *pointers, __SIZE_TYPE__ bytes, const struct bfca_stage_buffer *buffer, unsigned end)
{
    bfca_stage_move(pointers, bytes, buffer->origin, buffer->size + end, buffer->bytes);
}
#endif

//@ workspaces
#ifndef BFCA_STAGE_WORKSPACES
#define BFCA_STAGE_WORKSPACES
extern __SIZE_TYPE__ bfca_stage_room_in(const void *) __asm__("malloc_usable_size");

/* bfca: a thread's own copy of an allocation that the iterations reuse. */
static __attribute__((__unused__)) void *bfca_stage_clone(const void *bytes)
{
    const int error = *bfca_stage_errno();
    const __SIZE_TYPE__ size = bfca_stage_room_in(bytes);
    void *const copy = bytes ? __builtin_malloc(size) : 0;
    if (bytes && !copy)
        __builtin_abort();
    *bfca_stage_errno() = error;
    return bytes ? __builtin_memcpy(copy, bytes, size) : copy;
}
#endif

//# The numbers are Linux's: AT_EMPTY_PATH, STATX_TYPE | STATX_INO, and the types of files. `struct statx` is the same
//# on all machines.
//@ streams
#ifndef BFCA_STAGE_STREAMS
#define BFCA_STAGE_STREAMS
extern void *bfca_stage_stdin __asm__("stdin"), *bfca_stage_stdout __asm__("stdout");
extern int bfca_stage_fileno(void *) __asm__("fileno");
extern int bfca_stage_statx(int, const char *, int, unsigned, void *) __asm__("statx") __attribute__((__weak__));
struct bfca_stage_file { char before[28]; unsigned short mode, spare; unsigned node[2]; char between[96]; unsigned device[2]; char after[112]; };

static __inline__ __attribute__((__unused__)) int bfca_stage_descriptor(void *stream)
{
    const int error = *bfca_stage_errno(), descriptor = stream ? bfca_stage_fileno(stream) : -1;
    *bfca_stage_errno() = error;
    return descriptor;
}

static int bfca_stage_examine(int descriptor, struct bfca_stage_file *file)
{
    const int error = *bfca_stage_errno(), is_known = bfca_stage_statx && descriptor >= 0 && bfca_stage_statx(descriptor, "", 0x1000, 0x101, file) == 0;
    *bfca_stage_errno() = error;
    return is_known;
}

/* bfca: whether it is a regular file or, if that will do, a pipe or a socket. A terminal shows when it is read. */
static __attribute__((__unused__)) int bfca_stage_can_read(int input, int needs_file)
{
    struct bfca_stage_file file;
    return bfca_stage_examine(input, &file) && (file.mode >> 12 == 8 || (!needs_file && (file.mode >> 12 == 1 || file.mode >> 12 == 12)));
}

static __attribute__((__unused__)) int bfca_stage_differ(int input, int output)
{
    struct bfca_stage_file from, to;
    return bfca_stage_examine(input, &from) && bfca_stage_examine(output, &to)
           && (__builtin_memcmp(from.node, to.node, sizeof to.node) || __builtin_memcmp(from.device, to.device, sizeof to.device));
}
#endif

//# The numbers are Linux's: F_GETFL, and the modes in its two lowest bits.
//@ hidden_streams
#ifndef BFCA_STAGE_HIDDEN_STREAMS
#define BFCA_STAGE_HIDDEN_STREAMS
extern int bfca_stage_fcntl(int, int, ...) __asm__("fcntl");

/* bfca: whether no regular file is open both for reading and for writing. zlib does not tell which ones it has. */
static __attribute__((__unused__)) int bfca_stage_all_differ(void)
{
    const int error = *bfca_stage_errno();
    struct bfca_stage_file file;
    signed char modes[1024];
    int input, output, count = 0, differ = bfca_stage_statx != 0;
    for (input = 0; input < (int)sizeof modes; input++) {
        const int flags = bfca_stage_fcntl(input, 3);
        modes[input] = (signed char)(flags >= 0 && bfca_stage_examine(input, &file) && file.mode >> 12 == 8 ? flags & 3 : -1);
        count = flags >= 0 ? input + 1 : count;
    }
    for (input = 0; input < count; input++)
        for (output = 0; output < count && input != 1 && input != 2 && (modes[input] == 0 || modes[input] == 2); output++)
            differ = differ && (modes[output] <= 0 || output == input || bfca_stage_differ(input, output));
    *bfca_stage_errno() = error;
    return differ && count < (int)sizeof modes;
}
#endif

//# A position is twice the offset, and one more if the stream has seen its end.
//@ positions
#ifndef BFCA_STAGE_POSITIONS
#define BFCA_STAGE_POSITIONS
extern long bfca_stage_ftell(void *) __asm__("ftell");
extern int bfca_stage_fseek(void *, long, int) __asm__("fseek");
extern int bfca_stage_feof(void *) __asm__("feof");
extern int bfca_stage_is_writing(void *) __asm__("__fwriting");
extern int bfca_stage_getc(void *) __asm__("getc");
extern int bfca_stage_atexit(void (*)(void)) __asm__("atexit");

static __attribute__((__unused__)) bfca_stage_long bfca_stage_position(void *stream)
{
    return 2 * (bfca_stage_long)bfca_stage_ftell(stream) + (bfca_stage_feof(stream) != 0);
}

static void bfca_stage_go_back(void *stream, bfca_stage_long position)
{
    const int error = *bfca_stage_errno();
    bfca_stage_fseek(stream, (long)(position / 2), 0);
    if (position % 2)
        bfca_stage_getc(stream);
    *bfca_stage_errno() = error;
}

/* bfca: a stream that has been sought in knows its position without asking the system. */
static void bfca_stage_locate(void *stream)
{
    if (!bfca_stage_feof(stream) && !bfca_stage_is_writing(stream))
        bfca_stage_fseek(stream, 0, 1);
}
#endif

//@ batches
#ifndef BFCA_STAGE_BATCHES
#define BFCA_STAGE_BATCHES
/* bfca: for a speculative loop whose head runs a batch ahead. */
struct bfca_stage_batch { struct bfca_stage_batch *bfca_outer; void *bfca_stream; bfca_stage_long bfca_position; int bfca_error, bfca_head_error; };

static __inline__ __attribute__((__unused__)) long bfca_stage_room(__SIZE_TYPE__ frame_bytes)
{
    return frame_bytes < 64 ? 1 << 14 : 16 + (long)((1 << 20) / frame_bytes);
}

static __attribute__((__unused__)) void *bfca_stage_frames(__SIZE_TYPE__ frame_bytes)
{
    const int error = *bfca_stage_errno();
    void *const frames = __builtin_malloc((__SIZE_TYPE__)bfca_stage_room(frame_bytes) * frame_bytes);
    *bfca_stage_errno() = error;
    return frames;
}

static __attribute__((__unused__)) void bfca_stage_free_frames(void *frames)
{
    const int error = *bfca_stage_errno();
    __builtin_free(frames);
    *bfca_stage_errno() = error;
}
#endif

//@ rewinding_batches
#ifndef BFCA_STAGE_REWINDING_BATCHES
#define BFCA_STAGE_REWINDING_BATCHES
static __thread struct bfca_stage_batch *bfca_stage_open_batch;

static void bfca_stage_rewind_batch(void)
{
    if (bfca_stage_open_batch)
        bfca_stage_go_back(bfca_stage_open_batch->bfca_stream, bfca_stage_open_batch->bfca_position);
}

/* bfca: what the head has read beyond an exit is given back. */
static __attribute__((__unused__)) void bfca_stage_open(struct bfca_stage_batch *batch, void *stream)
{
    static int is_registered;
    bfca_stage_locate(batch->bfca_stream = stream);
    batch->bfca_outer = bfca_stage_open_batch;
    bfca_stage_open_batch = batch;
    if (!is_registered)
        is_registered = !bfca_stage_atexit(bfca_stage_rewind_batch);
}

static __attribute__((__unused__)) void bfca_stage_close(struct bfca_stage_batch *batch, int has_left)
{
    if (has_left)
        bfca_stage_rewind_batch();
    bfca_stage_open_batch = batch->bfca_outer;
}
#endif

//@ rewinding
#ifndef BFCA_STAGE_REWINDING
#define BFCA_STAGE_REWINDING
static bfca_stage_long bfca_stage_tell(struct bfca_stage_worker *self)
{
    return bfca_stage_position(self->stage->stream);
}

static __inline__ void bfca_stage_pass(struct bfca_stage_worker *self, bfca_stage_long position)
{
    self->position = position;
}

/* bfca: takes the head for good, and gives back what it has read beyond this iteration. */
static void bfca_stage_rewind(void)
{
    struct bfca_stage_worker *const self = (struct bfca_stage_worker *)bfca_stage_now;
    long round = 0;
    if (!self || !self->has_turn || !self->stage->stream)
        return;
    while (!BFCA_STAGE_TRY(self->stage->head_lock) && BFCA_STAGE_GET(self->stage->head_lock) != 2)
        bfca_stage_pause(round++);
    bfca_stage_go_back(self->stage->stream, self->position);
}

static void bfca_stage_watch(struct bfca_stage *stage, void *stream)
{
    static int is_registered;
    bfca_stage_locate(stage->stream = stream);
    if (!is_registered)
        is_registered = !bfca_stage_atexit(bfca_stage_rewind);
}
#endif

//# The signal that interrupts is SIGURG, which a program ignores unless it asks for it. 2 is SIG_SETMASK.
//@ searches
#ifndef BFCA_STAGE_SEARCHES
#define BFCA_STAGE_SEARCHES
extern int bfca_stage_setjmp(void *) __asm__("_setjmp") __attribute__((__returns_twice__));
extern void bfca_stage_longjmp(void *, int) __asm__("_longjmp") __attribute__((__noreturn__));
extern int bfca_stage_mask(int, const void *, void *) __asm__("pthread_sigmask");
extern unsigned long bfca_stage_self(void) __asm__("pthread_self");
extern int bfca_stage_kill(unsigned long, int) __asm__("pthread_kill");

/* bfca: drops an iteration that comes after the one that has left the loop. */
static void bfca_stage_abandon(struct bfca_stage_worker *self)
{
    if (self->last > self->at && self->pen.bfca_site == 0)
        BFCA_STAGE_SET(self->stage->head_lock, 2);
    self->state = BFCA_STAGE_IDLE;
    bfca_stage_mask(2, self->signals, 0);
    bfca_stage_longjmp(self->mark, 1);
}

static void bfca_stage_interrupt(int signal __attribute__((__unused__)))
{
    struct bfca_stage_worker *const self = (struct bfca_stage_worker *)bfca_stage_now;
    if (self && !self->has_turn && (self->state == BFCA_STAGE_MIDDLE || (self->state == BFCA_STAGE_HEAD && !self->reads)))
        bfca_stage_abandon(self);
}

/* bfca: the thread that has left the loop interrupts those that do not stop by themselves. */
static void bfca_stage_clear(struct bfca_stage_worker *self)
{
    struct bfca_stage *const stage = self->stage;
    long round = 0;
    int other;
    for (other = 0; self->has_turn && other < stage->threads; other++)
        while (BFCA_STAGE_GET(stage->workers[other].is_working)) {
            if (round > 4000) {
                if (!stage->was_interrupted++)
                    bfca_turn_signal(23, bfca_stage_interrupt);
                bfca_stage_kill(stage->workers[other].thread, 23);
            }
            bfca_stage_pause(round++);
        }
    if (self->has_turn && stage->was_interrupted)
        bfca_turn_signal(23, 0);
}

static void bfca_stage_speculate(struct bfca_stage *stage)
{
    stage->abandon = bfca_stage_abandon;
    stage->clear = bfca_stage_clear;
}

static void *bfca_stage_mark(struct bfca_stage_worker *self)
{
    bfca_stage_mask(2, 0, self->signals);
    self->thread = bfca_stage_self();
    BFCA_STAGE_SET(self->is_working, 1);
    return self->mark;
}

/* bfca: leaves the loop from the middle of an iteration whose turn it is. */
static void bfca_stage_stop(struct bfca_stage_worker *self, int exit)
{
    self->stage->exit = exit;
    self->stage->error = *bfca_stage_errno();
    self->state = BFCA_STAGE_IDLE;
    BFCA_STAGE_SET(self->stage->is_stopped, 1);
}
#endif
