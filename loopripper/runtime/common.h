#ifndef LR_POW
#define LR_EXP LR_DOUBLE(exp)
#define LR_LOG LR_DOUBLE(log)
#define LR_POW LR_DOUBLE(pow)
#endif
#define LR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LR_TRIPS(distance, step) ((distance) > 0 ? ((distance) + (step) - 1) / (step) : 0)
#define LR_START(axis) (bfca_range.first[axis] + LR_ITEM(axis) * bfca_range.block[axis])
#define LR_END(axis) LR_MIN(LR_START(axis) + bfca_range.block[axis], bfca_range.end[axis])
/* A work-item's iterations along an axis: one on a GPU, and a block of them on a CPU. */
#define LR_EACH(axis, at, trips) for (long at = LR_START(axis), at##_end = LR_MIN(LR_END(axis), (trips)); at < at##_end; at++)
#ifndef LR_GPU
/* Neighbouring iterations move through the inner loops together, as the lanes of a vector do. */
#define LR_STRIPS(at, trips, most) for (long at = LR_START(0), at##_end = LR_MIN(LR_END(0), (trips)), bfca_lanes; \
    (bfca_lanes = LR_MIN(at##_end - at, most)) > 0; at += most)
#define LR_LANES(most) most
#define LR_EACH_LANE for (int bfca_lane = 0; bfca_lane < (int)bfca_lanes; bfca_lane++)
#define LR_SHARE(at, count) for (int at = 0; at < (count); at++)
#define LR_BARRIER (void)0
#define LR_SPREAD LR_EACH
#define LR_KEEP_SUMS(type, merge, own) ((LR_GLOBAL type *)bfca_sums)[LR_SLOT] = own
#endif
