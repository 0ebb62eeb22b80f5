/* Runs the gate of `patched.c` on a made-up machine of eight cores, and prints the team after each change.
   Linked with --wrap for the two functions below. Usage: machine [CPU.MAX | R | S]
   With a letter, it prints whether a nest gets threads while all cores run something and ours are in that state.
   Built with -DWAVE=CALL, it prints whether that call of the gate comes true if it is made every 20 ms. */
#define main patched_main
#include "patched.c"
#undef main
#include <string.h>

static const char *cpu_max = "max 100000";
static int running = 1;
/* The cores' worth of time that the threads wait, in halves. */
static int halves_lost;
static int are_spinning;

int __wrap_omp_get_num_procs(void) { return 8; }

FILE *__wrap_fopen(const char *path, const char *mode)
{
    static char text[100];
    static long long waited, then, looks;
    (void)mode;
    if (strstr(path, "schedstat")) {
        long long now = bfca_gate_now();
        waited += (now - then) * halves_lost / 2;
        /* As threads do when they start. */
        waited += ++looks == 2 ? 5000000 : 0;
        then = now;
        sprintf(text, "1 %lld 1\n", waited);
    } else if (strstr(path, "/task/")) {
        sprintf(text, "7 (a program) %c 0 0 0 0 -1 0\n", are_spinning ? 'R' : 'S');
    } else if (strstr(path, "online")) {
        strcpy(text, "0-7\n");
    } else if (strstr(path, "loadavg")) {
        sprintf(text, "0.5 0.5 0.5 %d/100 1\n", running);
    } else if (strcmp(path, "/proc/self/cgroup") == 0) {
        strcpy(text, "1:cpuset:/\n0::/job/step\n");
    } else if (strcmp(path, "/sys/fs/cgroup/job/cpu.max") == 0) {
        strcpy(text, cpu_max);
    } else {
        return 0;
    }
    return fmemopen(text, strlen(text), "r");
}

/* The team once the gate has looked at the machine again. */
static int next_team(void)
{
    long long since = bfca_gate_load.since;
    int is_open;
    do
        is_open = bfca_gate(1, 1000, 1);
    while (bfca_gate_load.since == since);
    return is_open ? bfca_gate_threads() : 1;
}

static int team_after(int looks)
{
    while (--looks > 0)
        next_team();
    return next_team();
}

int main(int argc, char **argv)
{
    int quiet, team;
#ifdef WAVE
    bfca_gate_resize(8);
    for (int wave = 0; wave < 8; wave++) {
        long long start = bfca_gate_now();
        team = WAVE;
        while (bfca_gate_now() - start < 20000000) {}
    }
    return !printf("%d\n", team);
#endif
    if (argc > 1 && *argv[1] >= 'R') {
        running = 8;
        are_spinning = *argv[1] == 'R';
#pragma omp parallel num_threads(8)
        __asm__ volatile("");
        bfca_gate_resize(8);
        return !printf("%d\n", bfca_gate(1, 1000000, 0));
    }
    cpu_max = argc > 1 ? argv[1] : cpu_max;
    if (!bfca_gate_getenv("OMP_NUM_THREADS"))
        bfca_gate_resize(8);
    printf("quiet %d\n", quiet = team_after(2));

    running = 10;
    halves_lost = 4;
    team = next_team();
    halves_lost = 0;
    printf("two busy %d, %d\n", team, team_after(3));

    running = 1;
    for (int look = 0; look < 1000 && team != quiet; look++)
        team = next_team();
    printf("quiet again %d\n", team);
    return 0;
}
