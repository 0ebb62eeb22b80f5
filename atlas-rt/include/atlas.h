/* ATLaS: loops that run in parallel although their iterations may depend on each other.
 *
 * The calling thread runs the loop itself, as atlas_next directs. Other threads run attempts at
 * later iterations, which change nothing but their own logs. Link with libatlas.a and -pthread.
 */
#ifndef ATLAS_H
#define ATLAS_H

#define ATLAS_INLINE static __inline__ __attribute__((__always_inline__, __unused__))
#define ATLAS_OUTLINE static __attribute__((__noinline__, __unused__))

__extension__ typedef unsigned long long atlas_word;

/* The layouts below are shared with the library. Programs use only the functions and macros. */

typedef struct { atlas_word atlas_head, atlas_value; } atlas_load_entry;
typedef struct { void *atlas_at; atlas_word atlas_value; unsigned long atlas_how; } atlas_store_entry;
typedef struct { atlas_word atlas_value; unsigned short atlas_is_set; } atlas_cell;

typedef struct atlas_attempt {
    long atlas_index, atlas_limit;
    atlas_load_entry *atlas_loads, *atlas_loads_end;
    atlas_store_entry *atlas_stores, *atlas_stores_end, *atlas_stores_mark;
    char *atlas_handed, *atlas_handed_end;
    atlas_word atlas_filter;
    char *atlas_stack_top;
    unsigned long atlas_stack_room;
    volatile long atlas_inside;
    atlas_word atlas_escape[64];
    atlas_cell atlas_cells[1 << 18];
    /* The predicted variables: as this iteration has them, and as they are before iteration number `known`. */
    atlas_word atlas_predicted[32] __attribute__((__aligned__(16))), atlas_saved[32];
    long atlas_known;
    unsigned long atlas_heap_used;
    char atlas_heap[1 << 22] __attribute__((__aligned__(16)));
} atlas_attempt;

typedef void atlas_chunk(atlas_attempt *, void *const *);

enum { ATLAS_READ_MOSTLY = 1, ATLAS_VALIDATED, ATLAS_PREDICTS = 4, ATLAS_ENDS_ROUNDS = 8 };

typedef struct { atlas_chunk *atlas_run; long atlas_kind, atlas_cell_count; } atlas_mechanism;

typedef struct {
    const char *atlas_place;
    long atlas_number;
    int (*atlas_guard)(atlas_attempt *, atlas_chunk *, void *const *);
    atlas_mechanism atlas_mechanisms[4];
    atlas_word atlas_state[64];
} atlas_site;

typedef struct {
    long atlas_at, atlas_until, atlas_moved, atlas_resume;
    const char *atlas_handed;
    atlas_word atlas_state[91];
} atlas_loop;

/* ---- The calling thread ---- */

/* Initializes a static atlas_site with up to four mechanisms, each { chunk function, kind, cells }. */
#define ATLAS_SITE(place, number, ...) { place, number, atlas_guard, { __VA_ARGS__ }, { 0 } }
#define ATLAS_UNCOUNTED (1L << 60)

void atlas_begin(atlas_loop *, atlas_site *, long atlas_trips, void *const *atlas_environment);
/* Commits what it can. Returns how many iterations to run for real, from number atlas_at on. */
long atlas_next(atlas_loop *, int atlas_is_as_predicted);
/* Ends the loop, with that many iterations of the last atlas_next left undone. It may be repeated. */
void atlas_end(atlas_loop *, long atlas_left);
/* Stops this thread's speculation and takes the library's signal handlers away, until atlas_next. */
void atlas_leave(void);
/* For what the environment does not set; 0 leaves a value to the library. */
void atlas_defaults(long atlas_threads, long atlas_block, long atlas_iterations, long atlas_elements);

ATLAS_INLINE void atlas_cleanup(atlas_loop *atlas_l) { atlas_end(atlas_l, 0); }
ATLAS_INLINE long atlas_at(const atlas_loop *atlas_l) { return atlas_l->atlas_at; }

#define ATLAS_TAKE(loop, variable) do { \
        __typeof__(variable) atlas_it; \
        __builtin_memcpy(&atlas_it, (loop)->atlas_handed, sizeof atlas_it); \
        (loop)->atlas_handed += sizeof atlas_it; \
        (variable) = atlas_it; \
    } while (0)
#define ATLAS_TAKE_BYTES(loop, variable) \
    (__builtin_memcpy((void *)&(variable), (loop)->atlas_handed, sizeof(variable)), \
     (loop)->atlas_handed += sizeof(variable))

/* ---- Attempts ---- */

/* Gives the iteration up. It then runs for real. */
void *atlas_stop(atlas_attempt *) __attribute__((__noreturn__, __cold__));
/* Ends an iteration of a validated chunk: all of it, or with `resume` above 0 its first part. */
void atlas_done(atlas_attempt *, long atlas_resume);
atlas_word atlas_fetch(atlas_attempt *, const void *, unsigned long);
void atlas_buffer(atlas_attempt *, void *, unsigned long, atlas_word);
/* Logs what the attempt has left in errno, so that it keeps its place among the deferred statements. */
void atlas_pass_errno(atlas_attempt *);
/* Drops what an iteration has logged. */
void atlas_forget(atlas_attempt *);
int atlas_setjmp(void *) __asm__("_setjmp") __attribute__((__returns_twice__));

ATLAS_OUTLINE int atlas_guard(atlas_attempt *atlas_a, atlas_chunk *atlas_run, void *const *atlas_environment)
{
    int atlas_why = atlas_setjmp(atlas_a->atlas_escape);
    if (atlas_why)
        return atlas_why;
    atlas_a->atlas_inside = 1;
    atlas_run(atlas_a, atlas_environment);
    atlas_a->atlas_inside = 0;
    return 0;
}

ATLAS_INLINE long atlas_first(const atlas_attempt *atlas_a) { return atlas_a->atlas_index; }
ATLAS_INLINE long atlas_limit(const atlas_attempt *atlas_a) { return atlas_a->atlas_limit; }

/* Starts an iteration of a read-mostly chunk. */
ATLAS_INLINE void atlas_start(atlas_attempt *atlas_a, long atlas_k, int atlas_defers)
{
    atlas_a->atlas_index = atlas_k;
    if (atlas_defers)
        atlas_a->atlas_stores_mark = atlas_a->atlas_stores;
}

ATLAS_INLINE void atlas_hand(atlas_attempt *atlas_a, const void *atlas_from, unsigned long atlas_size)
{
    if ((unsigned long)(atlas_a->atlas_handed_end - atlas_a->atlas_handed) < atlas_size)
        atlas_stop(atlas_a);
    __builtin_memcpy(atlas_a->atlas_handed, atlas_from, atlas_size);
    atlas_a->atlas_handed += atlas_size;
}

#define ATLAS_HAND(a, variable) do { \
        __typeof__(variable) atlas_it = (variable); \
        atlas_hand(a, &atlas_it, sizeof atlas_it); \
    } while (0)

/* The same value, of which the compiler knows nothing: it can neither drop a check of it, nor load it
 * a second time after the check. */
#define ATLAS_PIN(value) __extension__({ \
        __auto_type atlas_pinned = ((void)0, (value)); \
        __asm__("" : "+r"(atlas_pinned)); \
        atlas_pinned; \
    })

/* A variable of the attempt itself, which a pointer may write to directly. */
typedef struct atlas_own {
    const volatile void *atlas_at;
    unsigned long atlas_size;
    const struct atlas_own *atlas_outer;
} atlas_own;

ATLAS_INLINE int atlas_lies_in(const volatile void *atlas_p, unsigned long atlas_size,
                               const volatile void *atlas_whole, unsigned long atlas_room)
{
    return atlas_size <= atlas_room &&
           (unsigned long)atlas_p - (unsigned long)atlas_whole <= atlas_room - atlas_size;
}

ATLAS_INLINE int atlas_owns(const atlas_own *atlas_o, const volatile void *atlas_p, unsigned long atlas_size)
{
    for (; atlas_o; atlas_o = atlas_o->atlas_outer)
        if (atlas_lies_in(atlas_p, atlas_size, atlas_o->atlas_at, atlas_o->atlas_size))
            return 1;
    return 0;
}

ATLAS_OUTLINE int atlas_is_stacked(const atlas_attempt *atlas_a, const void *atlas_p)
{
    return (unsigned long)atlas_p >= (unsigned long)__builtin_frame_address(0) &&
           (unsigned long)atlas_p < (unsigned long)atlas_a->atlas_stack_top;
}

/* An element of one of the attempt's own variables. A stale index stops the attempt. */
#define ATLAS_WITHIN(a, variable, element) (*__extension__({ \
        __auto_type atlas_p = ATLAS_PIN(&(element)); \
        if (!atlas_lies_in(atlas_p, sizeof *atlas_p, &(variable), sizeof(variable))) \
            atlas_stop(a); \
        atlas_p; \
    }))

/* A pointer that a library function may write through. */
#define ATLAS_OWNED(a, own, pointer) __extension__({ \
        __auto_type atlas_p = ATLAS_PIN(pointer); \
        if (atlas_p && !atlas_owns(own, atlas_p, sizeof *atlas_p)) \
            atlas_stop(a); \
        atlas_p; \
    })

/* At the start of a recursive function. The calling thread's stack is the program's, and must not overflow. */
ATLAS_INLINE void atlas_check_depth(atlas_attempt *atlas_a)
{
    if ((unsigned long)(atlas_a->atlas_stack_top - (char *)__builtin_frame_address(0)) > atlas_a->atlas_stack_room)
        atlas_stop(atlas_a);
}

/* One length of a variable-length array, whose size so far is `bytes`. */
ATLAS_INLINE long atlas_length(atlas_attempt *atlas_a, unsigned long *atlas_bytes, long atlas_n)
{
    atlas_n = ATLAS_PIN(atlas_n);
    if ((unsigned long)atlas_n > 1UL << 24 || (*atlas_bytes *= (unsigned long)atlas_n) > 1UL << 24)
        atlas_stop(atlas_a);
    return atlas_n;
}

/* How an attempt reaches memory that it shares. Each is a constant that the compiler folds away. */
enum { ATLAS_PLAIN, ATLAS_LOGGED, ATLAS_BUFFERED, ATLAS_DEFERRED, ATLAS_STOPS };

typedef struct {
    int atlas_load, atlas_store, atlas_may_own;
    const atlas_own *atlas_owned;
    const void *atlas_variable;
    unsigned long atlas_first_cell, atlas_cell_count;
} atlas_way;

ATLAS_INLINE atlas_way atlas_shared(int atlas_load, int atlas_store)
{
    atlas_way atlas_w = { 0, 0, 0, 0, 0, 0, 0 };
    atlas_w.atlas_load = atlas_load;
    atlas_w.atlas_store = atlas_store;
    return atlas_w;
}

ATLAS_INLINE atlas_way atlas_own_or(const atlas_own *atlas_o, atlas_way atlas_w)
{
    atlas_w.atlas_may_own = 1;
    atlas_w.atlas_owned = atlas_o;
    return atlas_w;
}

ATLAS_INLINE atlas_way atlas_scratch(const void *atlas_variable, unsigned long atlas_cell, unsigned long atlas_n)
{
    atlas_way atlas_w = atlas_shared(ATLAS_LOGGED, ATLAS_STOPS);
    atlas_w.atlas_variable = atlas_variable;
    atlas_w.atlas_first_cell = atlas_cell;
    atlas_w.atlas_cell_count = atlas_n;
    return atlas_w;
}

ATLAS_INLINE atlas_cell *atlas_cell_of(atlas_attempt *atlas_a, atlas_way atlas_w, const void *atlas_p,
                                       unsigned long atlas_size)
{
    unsigned long atlas_k = 0;
    if (atlas_w.atlas_cell_count > 1) {
        atlas_k = ATLAS_PIN(((unsigned long)atlas_p - (unsigned long)atlas_w.atlas_variable) / atlas_size);
        if (atlas_k >= atlas_w.atlas_cell_count)
            atlas_stop(atlas_a);
    }
    return &atlas_a->atlas_cells[atlas_w.atlas_first_cell + atlas_k];
}

/* The calling thread may be writing there: one volatile load gives the value that is used and logged. */
ATLAS_INLINE atlas_word atlas_peek(const void *atlas_p, unsigned long atlas_size)
{
    typedef atlas_word __attribute__((__may_alias__, __aligned__(1))) atlas_8;
    typedef unsigned __attribute__((__may_alias__, __aligned__(1))) atlas_4;
    typedef unsigned short __attribute__((__may_alias__, __aligned__(1))) atlas_2;
    return atlas_size == 8 ? *(const volatile atlas_8 *)atlas_p :
           atlas_size == 4 ? *(const volatile atlas_4 *)atlas_p :
           atlas_size == 2 ? *(const volatile atlas_2 *)atlas_p : *(const volatile unsigned char *)atlas_p;
}

ATLAS_INLINE atlas_word atlas_get_word(atlas_attempt *atlas_a, int atlas_how, const void *atlas_p,
                                       unsigned long atlas_size)
{
    unsigned long atlas_n = (unsigned long)atlas_p;
    atlas_load_entry *atlas_e = atlas_a->atlas_loads;
    atlas_word atlas_v;
    if (atlas_how == ATLAS_BUFFERED &&
        ((atlas_a->atlas_filter >> (atlas_n >> 3 & 63) & 1) || (atlas_n & (atlas_size - 1))))
        return atlas_fetch(atlas_a, atlas_p, atlas_size);
    if (atlas_e == atlas_a->atlas_loads_end)
        atlas_stop(atlas_a);
    atlas_v = atlas_peek(atlas_p, atlas_size);
    atlas_e->atlas_head = (atlas_word)atlas_n << 4 | atlas_size;
    atlas_e->atlas_value = atlas_v;
    atlas_a->atlas_loads = atlas_e + 1;
    return atlas_v;
}

/* `how` is a size, or the address of a function that applies the value. */
ATLAS_INLINE void atlas_defer(atlas_attempt *atlas_a, void *atlas_p, unsigned long atlas_how, atlas_word atlas_v)
{
    atlas_store_entry *atlas_e = atlas_a->atlas_stores;
    if (atlas_e == atlas_a->atlas_stores_end)
        atlas_stop(atlas_a);
    atlas_e->atlas_at = atlas_p;
    atlas_e->atlas_value = atlas_v;
    atlas_e->atlas_how = atlas_how;
    atlas_a->atlas_stores = atlas_e + 1;
}

ATLAS_INLINE unsigned long atlas_piece(unsigned long atlas_size)
{
    return atlas_size % 8 ? atlas_size & -atlas_size : 8;
}

ATLAS_INLINE void atlas_get(atlas_attempt *atlas_a, atlas_way atlas_w, void *atlas_to, const void *atlas_p,
                            unsigned long atlas_size)
{
    unsigned long atlas_k, atlas_step = atlas_piece(atlas_size);
    atlas_word atlas_v;
    if (atlas_w.atlas_cell_count) {
        atlas_cell *atlas_c = atlas_cell_of(atlas_a, atlas_w, atlas_p, atlas_size);
        atlas_v = __builtin_expect(atlas_c->atlas_is_set, 1) ?
                      atlas_c->atlas_value : atlas_get_word(atlas_a, ATLAS_LOGGED, atlas_p, atlas_size);
        __builtin_memcpy(atlas_to, &atlas_v, atlas_size);
    } else if (atlas_w.atlas_load == ATLAS_PLAIN || (atlas_w.atlas_may_own && atlas_is_stacked(atlas_a, atlas_p))) {
        __builtin_memcpy(atlas_to, atlas_p, atlas_size);
    } else {
        for (atlas_k = 0; atlas_k < atlas_size; atlas_k += atlas_step) {
            atlas_v = atlas_get_word(atlas_a, atlas_w.atlas_load, (const char *)atlas_p + atlas_k, atlas_step);
            __builtin_memcpy((char *)atlas_to + atlas_k, &atlas_v, atlas_step);
        }
    }
}

ATLAS_INLINE void atlas_put(atlas_attempt *atlas_a, atlas_way atlas_w, void *atlas_p, const void *atlas_from,
                            unsigned long atlas_size)
{
    unsigned long atlas_k, atlas_step = atlas_piece(atlas_size);
    atlas_word atlas_v = 0;
    if (atlas_w.atlas_cell_count) {
        atlas_cell *atlas_c = atlas_cell_of(atlas_a, atlas_w, atlas_p, atlas_size);
        if (__builtin_expect(!atlas_c->atlas_is_set, 0)) {
            atlas_defer(atlas_a, atlas_p, 0x200 | atlas_size, (unsigned long)atlas_c);
            atlas_c->atlas_is_set = 1;
        }
        __builtin_memcpy(&atlas_v, atlas_from, atlas_size);
        atlas_c->atlas_value = atlas_v;
        return;
    }
    if (atlas_w.atlas_may_own) {
        atlas_p = ATLAS_PIN(atlas_p);
        if (atlas_owns(atlas_w.atlas_owned, atlas_p, atlas_size)) {
            __builtin_memcpy(atlas_p, atlas_from, atlas_size);
            return;
        }
    }
    if (atlas_w.atlas_store == ATLAS_STOPS || (atlas_w.atlas_may_own && atlas_is_stacked(atlas_a, atlas_p)))
        atlas_stop(atlas_a);
    for (atlas_k = 0; atlas_k < atlas_size; atlas_k += atlas_step) {
        __builtin_memcpy(&atlas_v, (const char *)atlas_from + atlas_k, atlas_step);
        if (atlas_w.atlas_store == ATLAS_DEFERRED)
            atlas_defer(atlas_a, (char *)atlas_p + atlas_k, atlas_step, atlas_v);
        else
            atlas_buffer(atlas_a, (char *)atlas_p + atlas_k, atlas_step, atlas_v);
    }
}

/* memcpy and memmove. */
ATLAS_INLINE void *atlas_copy(atlas_attempt *atlas_a, atlas_way atlas_into, atlas_way atlas_out_of, void *atlas_to,
                              const void *atlas_from, unsigned long atlas_size)
{
    int atlas_falls = (unsigned long)atlas_to - (unsigned long)atlas_from < atlas_size;
    unsigned long atlas_k, atlas_step;
    atlas_word atlas_v = 0;
    for (atlas_k = 0; atlas_k < atlas_size; atlas_k += atlas_step) {
        unsigned long atlas_n;
        atlas_step = atlas_size - atlas_k >= 8 ? 8 : atlas_piece(atlas_size - atlas_k);
        atlas_n = atlas_falls ? atlas_size - atlas_k - atlas_step : atlas_k;
        atlas_get(atlas_a, atlas_out_of, &atlas_v, (const char *)atlas_from + atlas_n, atlas_step);
        atlas_put(atlas_a, atlas_into, (char *)atlas_to + atlas_n, &atlas_v, atlas_step);
    }
    return atlas_to;
}

/* memset. */
ATLAS_INLINE void *atlas_fill(atlas_attempt *atlas_a, atlas_way atlas_w, void *atlas_to, int atlas_byte,
                              unsigned long atlas_size)
{
    unsigned long atlas_k;
    atlas_word atlas_v = (unsigned char)atlas_byte * (~(atlas_word)0 / 255);
    for (atlas_k = 0; atlas_size - atlas_k >= 8; atlas_k += 8)
        atlas_put(atlas_a, atlas_w, (char *)atlas_to + atlas_k, &atlas_v, 8);
    for (; atlas_k < atlas_size; atlas_k++)
        atlas_put(atlas_a, atlas_w, (char *)atlas_to + atlas_k, &atlas_v, 1);
    return atlas_to;
}

#define ATLAS_GET(a, way, lvalue) __extension__({ \
        __auto_type atlas_p = &(lvalue); \
        __typeof__(((void)0, *atlas_p)) atlas_it; \
        atlas_get(a, way, (void *)&atlas_it, atlas_p, sizeof atlas_it); \
        atlas_it; \
    })

#define ATLAS_PUT(a, way, lvalue, value) __extension__({ \
        __auto_type atlas_p = &(lvalue); \
        __typeof__(*atlas_p) atlas_it = (value); \
        atlas_put(a, way, (void *)atlas_p, &atlas_it, sizeof atlas_it); \
        atlas_it; \
    })

/* `change` is an assignment, ++ or -- of atlas_it. */
#define ATLAS_CHANGE(a, way, lvalue, change) __extension__({ \
        __auto_type atlas_p = &(lvalue); \
        __typeof__(*atlas_p) atlas_it, atlas_result; \
        atlas_get(a, way, (void *)&atlas_it, atlas_p, sizeof atlas_it); \
        atlas_result = (change); \
        atlas_put(a, way, (void *)atlas_p, &atlas_it, sizeof atlas_it); \
        atlas_result; \
    })

/* Has `apply(&lvalue, the value's bytes)` called when the iteration commits. */
#define ATLAS_ACCUMULATE(a, apply, lvalue, type, value) __extension__({ \
        void *atlas_p = (void *)&(lvalue); \
        type atlas_it = (value); \
        atlas_word atlas_v = 0; \
        __builtin_memcpy(&atlas_v, &atlas_it, sizeof atlas_it); \
        atlas_defer(a, atlas_p, (unsigned long)apply, atlas_v); \
    })

/* Has `replay(note)` called when the iteration commits. The note is what has been handed from there on. */
ATLAS_INLINE void atlas_replay(atlas_attempt *atlas_a, void (*atlas_f)(void *, atlas_word), void *atlas_note)
{
    atlas_pass_errno(atlas_a);
    atlas_defer(atlas_a, atlas_note, (unsigned long)atlas_f, 0);
}

/* For a replay that is about to change what attempts have loaded. The commit ends at the next boundary. */
void atlas_end_round(void);

/* Ends an iteration of a mechanism that has such replays. */
ATLAS_INLINE void atlas_boundary(atlas_attempt *atlas_a)
{
    atlas_pass_errno(atlas_a);
    atlas_defer(atlas_a, 0, 0x301, 0);
}

#define ATLAS_UNPACK(note, variable) \
    (__builtin_memcpy((void *)&(variable), note, sizeof(variable)), (note) = (char *)(note) + sizeof(variable))

/* A number of bytes that the analysis has taken to stay within one member. */
ATLAS_INLINE unsigned long atlas_at_most(atlas_attempt *atlas_a, unsigned long atlas_n, unsigned long atlas_room)
{
    if (atlas_n > atlas_room)
        atlas_stop(atlas_a);
    return atlas_n;
}

/* The attempt's copy of a predicted variable, which starts at this word. */
#define ATLAS_PREDICTED(a, variable, word) (*(__typeof__(variable) *)(void *)((a)->atlas_predicted + (word)))

/* The log counts only if the variable has the predicted value. */
ATLAS_INLINE void atlas_expect(atlas_attempt *atlas_a, const void *atlas_p, unsigned long atlas_size, long atlas_at)
{
    unsigned long atlas_k, atlas_step = atlas_piece(atlas_size);
    for (atlas_k = 0; atlas_k < atlas_size; atlas_k += atlas_step) {
        atlas_load_entry *atlas_e = atlas_a->atlas_loads;
        if (atlas_e == atlas_a->atlas_loads_end)
            atlas_stop(atlas_a);
        atlas_e->atlas_head = ((atlas_word)(unsigned long)atlas_p + atlas_k) << 4 | atlas_step;
        atlas_e->atlas_value = 0;
        __builtin_memcpy(&atlas_e->atlas_value, (char *)(atlas_a->atlas_predicted + atlas_at) + atlas_k, atlas_step);
        atlas_a->atlas_loads = atlas_e + 1;
    }
}

ATLAS_INLINE void atlas_publish(atlas_attempt *atlas_a, void *atlas_p, unsigned long atlas_size, long atlas_at)
{
    atlas_put(atlas_a, atlas_shared(ATLAS_PLAIN, ATLAS_DEFERRED), atlas_p, atlas_a->atlas_predicted + atlas_at, atlas_size);
}

/* The first so many words are those before iteration `k`. */
ATLAS_INLINE void atlas_save(atlas_attempt *atlas_a, long atlas_k, unsigned long atlas_words)
{
    __builtin_memcpy(atlas_a->atlas_saved, atlas_a->atlas_predicted, 8 * atlas_words);
    atlas_a->atlas_known = atlas_k;
}

/* Memory that no pointer reaches after its iteration. */
ATLAS_INLINE void *atlas_allocate(atlas_attempt *atlas_a, unsigned long atlas_n, unsigned long atlas_size, int atlas_clears)
{
    char *atlas_p = atlas_a->atlas_heap + atlas_a->atlas_heap_used;
    if (__builtin_mul_overflow(atlas_n, atlas_size, &atlas_size) ||
        atlas_size >= sizeof atlas_a->atlas_heap - atlas_a->atlas_heap_used)
        atlas_stop(atlas_a);
    atlas_a->atlas_heap_used += (atlas_size | 15) + 1;
    /* The compiler must not know it for an array of char. */
    atlas_p = ATLAS_PIN(atlas_p);
    return atlas_clears ? __builtin_memset(atlas_p, 0, atlas_size) : atlas_p;
}

ATLAS_INLINE void atlas_release(atlas_attempt *atlas_a, const void *atlas_p)
{
    if (atlas_p && !atlas_lies_in(atlas_p, 1, atlas_a->atlas_heap, sizeof atlas_a->atlas_heap))
        atlas_stop(atlas_a);
}

/* How many bytes of one of the attempt's own variables lie at the pointer and after it. */
ATLAS_INLINE unsigned long atlas_room_at(const atlas_own *atlas_o, const void *atlas_p)
{
    for (; atlas_o; atlas_o = atlas_o->atlas_outer)
        if (atlas_lies_in(atlas_p, 1, atlas_o->atlas_at, atlas_o->atlas_size))
            return (unsigned long)atlas_o->atlas_at + atlas_o->atlas_size - (unsigned long)atlas_p;
    return 0;
}

/* snprintf into the attempt's own memory. It may allocate, so the attempt is not called off meanwhile.
 * With `is_bounded` 0 it is sprintf. */
#define ATLAS_FORMAT(a, own, to, is_bounded, size, ...) __extension__({ \
        char *atlas_to = ATLAS_PIN((char *)(to)); \
        unsigned long atlas_room = atlas_room_at(own, atlas_to), atlas_size = (size); \
        int atlas_n; \
        if (!(is_bounded)) \
            atlas_size = atlas_room; \
        if (atlas_size > atlas_room) \
            atlas_stop(a); \
        atlas_n = atlas_format(a, atlas_to, atlas_size, __VA_ARGS__); \
        if (!(is_bounded) && (unsigned long)atlas_n >= atlas_size) \
            atlas_stop(a); \
        atlas_n; \
    })

ATLAS_OUTLINE int atlas_format(atlas_attempt *atlas_a, char *atlas_to, unsigned long atlas_size, const char *atlas_f, ...)
{
    __builtin_va_list atlas_list;
    int atlas_n;
    __builtin_va_start(atlas_list, atlas_f);
    atlas_a->atlas_inside = 2;
    atlas_n = __builtin_vsnprintf(atlas_to, atlas_size, atlas_f, atlas_list);
    atlas_a->atlas_inside = 1;
    __builtin_va_end(atlas_list);
    return atlas_n;
}

ATLAS_INLINE char *atlas_copy_string(atlas_attempt *atlas_a, const atlas_own *atlas_o, char *atlas_to, const char *atlas_from)
{
    unsigned long atlas_size = ATLAS_PIN(__builtin_strlen(atlas_from) + 1);
    atlas_to = ATLAS_PIN(atlas_to);
    if (!atlas_owns(atlas_o, atlas_to, atlas_size))
        atlas_stop(atlas_a);
    return __builtin_memmove(atlas_to, atlas_from, atlas_size);
}

/* The speculative load and store, for any memory that the attempt shares. */
#define ATLAS_LOAD(a, lvalue) ATLAS_GET(a, atlas_shared(ATLAS_BUFFERED, ATLAS_BUFFERED), lvalue)
#define ATLAS_STORE(a, lvalue, value) ATLAS_PUT(a, atlas_shared(ATLAS_BUFFERED, ATLAS_BUFFERED), lvalue, value)

#endif
