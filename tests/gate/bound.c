/* Says how many cores each of its threads may use, after a speculative loop. */
#define _GNU_SOURCE
#include <dirent.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long cells[100000];

int main(void)
{
    int next[64];
    for (int i = 0; i < 64; i++)
        next[i] = i * 1000 + omp_get_num_places();
#pragma omp parallel for speculative(cells)
    for (int i = 0; i < 100000; i++)
        cells[i] += cells[next[i % 64]] + i;

    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; (thread = readdir(threads));) {
        cpu_set_t cores;
        int id = atoi(thread->d_name);
        if (!id || sched_getaffinity(id, sizeof cores, &cores) != 0)
            continue;
        if (id == getpid())
            printf("the first thread has %d core\n", CPU_COUNT(&cores));
        else
            printf("another has %s\n", CPU_COUNT(&cores) > 1 ? "several" : "one");
    }
    return 0;
}
