/* LOOPRIPPER_STATS. */

/* One line for each nest and executor, whichever of the nest's kernels it ran. */
static void report(void) {
    for (const lr_kernel *nest = kernels; nest; nest = nest->state->next)
        for (const lane *own = lanes; own < lanes + lane_count; own++) {
            record sum = {0};
            double all = 0;
            int is_first = !own->is_second && own->on->kind != RANK, is_past = 0;
            for (const lr_kernel *it = kernels; it; it = it->state->next) {
                is_past |= it == nest;
                if (strcmp(it->place, nest->place) != 0)
                    continue;
                is_first &= is_past, all += it->state->seconds;
                for (const lane *same = own; same < lanes + lane_count && same->on == own->on; same++) {
                    const record *done = &it->state->records[same->number];
                    sum.launches += done->launches, sum.iterations += done->iterations, sum.seconds += same->is_second ? 0 : done->seconds;
                    sum.bytes += done->bytes, sum.computing += done->computing;
                }
            }
            char name[sizeof own->on->name];
            for (size_t at = 0; at < sizeof name; at++)
                name[at] = isspace((unsigned char)own->on->name[at]) ? '_' : own->on->name[at];
            if (is_first && sum.launches)
                fprintf(stderr, "loopripper: %s device=%s launches=%ld iterations=%ld number=%d rank=%d seconds=%.6f total=%.6f bytes=%ld compute=%.6f\n",
                        nest->place, name, sum.launches, sum.iterations, own->on->number, rank, sum.seconds, all, sum.bytes, sum.computing);
        }
}
