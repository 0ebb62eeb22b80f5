/* Other MPI ranks as executors. Rank 0 runs the program. The others never reach `main`: they wait for
 * packed chunks, and run each on their own devices. MPI ends the whole job if a rank or a call fails. */

static lr_kernel *kernels;
static int rank;

#ifdef LR_MPI
#include <mpi.h>

enum { LARGEST_MESSAGE = 1 << 30, STOP = -1 };

typedef struct {
    long kernel, first, end, trips[3], bytes;
    span written;
    struct { long shift, first_row, row_count; } arrays[LR_MOST_ARRAYS];
} order;

static int rank_count;

static void send_bytes(const void *bytes, size_t size, int to) {
    for (size_t done = 0; done < size; done += LARGEST_MESSAGE)
        MPI_Send((const char *)bytes + done, LEAST(size - done, LARGEST_MESSAGE), MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

/* MPI itself would spin, on a core that has work to do. */
static void receive_bytes(void *bytes, size_t size, int from) {
    int has_come = !size;
    for (long pause = 10000; !has_come; pause = LEAST(2 * pause, 1000000))
        if (MPI_Iprobe(from, 0, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE), !has_come)
            nanosleep(&(struct timespec){0, pause}, NULL);
    for (size_t done = 0; done < size; done += LARGEST_MESSAGE)
        MPI_Recv((char *)bytes + done, LEAST(size - done, LARGEST_MESSAGE), MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static outcome run_on_rank(lane *own, launch *job, const lr_footprint *found, long first, long end) {
    const lr_kernel *kernel = job->kernel;
    pack packed = plan_pack(found, &(pack){0});
    int to = own->on->number;
    if (!fill(&packed)) {
        free_pack(&packed);
        note("the arrays cannot be packed for %s", own->on->name);
        return REFUSED;
    }
    fill_tables(&packed, found, job), mark_written(&packed, found);
    order it = {kernel->state->number, first, end, {job->trips[0], job->trips[1], job->trips[2]}, packed.bytes, changed_part(&packed), {{0}}};
    for (int at = 0; at < kernel->arrays; at++) {
        const use *array = &found->uses[at];
        it.arrays[at].shift = array->modes || array->rows ? packed_shift(&packed, array, job->arrays[at]) : 0;
        it.arrays[at].first_row = array->first_row, it.arrays[at].row_count = array->row_count;
    }
    char *sums = allocate(kernel->sums_bytes, 1), *changed = allocate(length(it.written), 1);
    send_bytes(&it, sizeof it, to), send_bytes(job->values, kernel->values_bytes, to), send_bytes(packed.image, it.bytes, to);
    receive_bytes(&it.kernel, sizeof it.kernel, to);
    receive_bytes(changed, length(it.written), to), receive_bytes(sums, kernel->sums_bytes, to);
    unpack(&packed, changed);
    keep_sums(job, first, sums);
    free(sums), free(changed), free_pack(&packed);
    return DONE;
}

static void serve(void (*after)(const lr_kernel *)) {
    for (order it; receive_bytes(&it, sizeof it, 0), it.kernel != STOP;) {
        lr_kernel *kernel = kernels;
        while (kernel->state->number != it.kernel)
            kernel = kernel->state->next;
        char *values = allocate(kernel->values_bytes, 1), *packed = allocate(it.bytes, 1), *sums = allocate(kernel->sums_bytes, 1), *arrays[LR_MOST_ARRAYS];
        receive_bytes(values, kernel->values_bytes, 0), receive_bytes(packed, it.bytes, 0);
        for (int at = 0; at < kernel->arrays; at++) {
            arrays[at] = (char *)((uintptr_t)packed + it.arrays[at].shift);
            for (long row = it.arrays[at].first_row; row < it.arrays[at].row_count; row++)
                ((uintptr_t *)arrays[at])[row] += (uintptr_t)arrays[at];
        }
        launch job = {.kernel = kernel, .values = values, .arrays = arrays, .trips = {it.trips[0], it.trips[1], it.trips[2]}};
        run_launch(&job, it.first, it.end, 0);
        after(kernel);
        gather_sums(&job, sums, 1);
        send_bytes(&it.kernel, sizeof it.kernel, 0);
        send_bytes(packed + it.written.start, length(it.written), 0), send_bytes(sums, kernel->sums_bytes, 0);
        free(values), free(packed), free(sums);
    }
}

#ifdef OPEN_MPI
/* Version 5 does not pass its options on, so the launcher's command line is read. */
static int is_binding_asked(void) {
    static const char *const options[] = {"bind-to", "map-by", "cpu-set", "cpu-list", "rankfile", "binding_policy"};
    char path[40], *word = NULL;
    size_t room = 0;
    int is_asked = getenv("OMPI_MCA_hwloc_base_binding_policy") || getenv("PRTE_MCA_hwloc_default_binding_policy");
    sprintf(path, "/proc/%d/cmdline", (int)getppid());
    FILE *file = fopen(path, "re");
    while (file && getdelim(&word, &room, 0, file) > 0)
        for (size_t at = 0; at < sizeof options / sizeof *options; at++)
            is_asked |= strstr(word, options[at]) != NULL;
    if (file)
        fclose(file);
    free(word);
    return is_asked;
}
#endif

/* Unless it is told otherwise, Open MPI binds each of one or two ranks to a single core, and the rest would be idle.
 * The ranks of a machine then deal out the launcher's cores. Returns how many this one has now, or 0. */
static int take_idle_cores(void) {
#ifdef OPEN_MPI
    MPI_Comm machine;
    cpu_set_t own, taken, offered;
    int number, count, idle = 0;
    CPU_ZERO(&own);
    int is_known = sched_getaffinity(0, sizeof own, &own) == 0 && sched_getaffinity(getppid(), sizeof offered, &offered) == 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &number), MPI_Comm_size(machine, &count);
    MPI_Allreduce(&own, &taken, sizeof own, MPI_BYTE, MPI_BOR, machine);
    MPI_Comm_free(&machine);
    if (!is_known || !getenv("OMPI_COMM_WORLD_SIZE") || rank_count > 2 || is_binding_asked())
        return 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &offered) && !CPU_ISSET(core, &taken) && idle++ % count == number)
            CPU_SET(core, &own);
    return idle && sched_setaffinity(0, sizeof own, &own) == 0 ? CPU_COUNT(&own) : 0;
#else
    return 0;
#endif
}

/* Returns how many ranks this one can give work to. */
static int join_ranks(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    if (level < MPI_THREAD_MULTIPLE && rank_count > 1)
        return note("this MPI cannot be used from several threads");
    return rank ? 0 : rank_count - 1;
}

static void leave_ranks(void) {
    order stop = {.kernel = STOP};
    for (int to = 1; !rank && to < rank_count; to++)
        send_bytes(&stop, sizeof stop, to);
    MPI_Finalize();
}
#else
static outcome run_on_rank(lane *own, launch *job, const lr_footprint *found, long first, long end) {
    (void)own, (void)job, (void)found, (void)first, (void)end;
    return REFUSED;
}

static void serve(void (*after)(const lr_kernel *)) { (void)after; }
static int take_idle_cores(void) { return 0; }
static int join_ranks(void) { return 0; }
static void leave_ranks(void) {}
#endif
