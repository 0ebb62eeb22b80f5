typedef struct { long first[3], end[3], block[3], shift[24]; } lr_range;
/* On a device, a table of rows holds each row's distance from the table. */
#define LR_ROW(table, row) ((LR_GLOBAL char *)(table) + ((LR_GLOBAL const long *)(table))[row])
/* The most members of a group that merges results of this size. The runtime has the same rule. */
#define LR_SEATS_FOR(bytes) ((bytes) <= 64 ? 256 : 32)

/* Some replicas of a part of a histogram follow this. `least` and `most` tell of the bins that were missing. */
typedef struct { long first, count, replicas; int least, most; } lr_window;
#define LR_DEFINE_TALLY(kind, type) LR_FUNCTION void lr_tally_##kind(LR_GLOBAL lr_window *window, long at, type value) { \
    const int near = at < -0x7fffffff ? -0x7fffffff : at > 0x7fffffff ? 0x7fffffff : (int)at; \
    if ((unsigned long)(at - window->first) < (unsigned long)window->count) \
        LR_ADD(kind, (LR_GLOBAL type *)(window + 1) + LR_REPLICA(window) * window->count + (at - window->first), value); \
    else if (at < window->first) \
        LR_LOWER(&window->least, near); \
    else \
        LR_RAISE(&window->most, near); \
}
#define LR_TALLY(kind, type, bins, at, value) lr_tally_##kind((LR_GLOBAL lr_window *)(bins), at, value)
LR_DEFINE_TALLY(int, unsigned int)
LR_DEFINE_TALLY(float, float)
#ifdef LR_ADDS_LONGS
LR_DEFINE_TALLY(long, unsigned long)
#endif
#ifdef LR_ADDS_DOUBLES
LR_DEFINE_TALLY(double, double)
#endif

#ifdef LR_GPU
/* In a narrow nest a group spans several rows, whose work-items have nothing to share. */
#ifdef LR_ALONE
#undef LR_LOCAL
#undef LR_MEMBER
#undef LR_MEMBERS
#undef LR_BARRIER
#define LR_LOCAL
#define LR_MEMBER 0
#define LR_MEMBERS 1
#define LR_BARRIER (void)0
#endif
/* Those beyond the end have no lane, but stay with their group for its barriers. Without the last
   barrier, PoCL sends a whole group the way of its first member at the final test of `bfca_lanes`. */
#define LR_STRIPS(at, trips, most) for (long at = LR_START(0), at##_end = LR_MIN(bfca_range.end[0], (trips)), \
    bfca_lanes = at < at##_end, at##_due = at - LR_MEMBER < at##_end; at##_due; LR_BARRIER, at##_due = 0)
#define LR_LANES(most) 1
#define LR_INDEPENDENT
#define LR_ONE_BY_ONE
#define LR_EACH_LANE for (int bfca_lane = 0; bfca_lane < 1 && bfca_lanes; bfca_lane++)
#define LR_SHARE(at, count) for (int at = LR_MEMBER; at < (count); at += LR_MEMBERS)
/* Where results are merged, a work-item takes many iterations. Its neighbour takes the neighbouring ones. */
#define LR_SPREAD(axis, at, trips) for (long at = bfca_range.first[axis] + LR_ITEM(axis), \
    at##_end = LR_MIN(bfca_range.end[axis], (trips)); at < at##_end; at += LR_ITEMS(axis))
/* A group merges its members' results in a tree. */
#define LR_KEEP_SUMS(type, merge, own) LR_LOCAL type bfca_seats[LR_SEATS_FOR(sizeof(type))]; \
    for (int bfca_half = LR_SEATS_FOR(sizeof(type)) / 2; bfca_half > 0; bfca_half /= 2) { \
        bfca_seats[LR_SEAT] = own; \
        LR_BARRIER; \
        if (LR_SEAT < bfca_half && LR_SEAT + bfca_half < LR_SEATS) \
            own = merge(own, bfca_seats[LR_SEAT + bfca_half]); \
        LR_BARRIER; \
    } \
    if (LR_SEAT == 0) \
        ((LR_GLOBAL type *)bfca_sums)[LR_SLOT] = own
#endif
