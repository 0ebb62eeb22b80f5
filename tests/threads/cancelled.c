/* The request comes before the loops, and may act only at `pthread_testcancel`. */
#include <pthread.h>
#include <stdio.h>
static double v[200000];
static int done;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void step(int n, int t) {
    for (int i = 0; i < n; i++) v[i] = v[i] / 2 + (i + t) / (1.0 + i); /* parallel */
}

static void *work(void *size) {
    pthread_mutex_lock(&lock);
    for (; done < 20; done++) step(*(int *)size, done);
    pthread_mutex_unlock(&lock);
    pthread_testcancel();
    done = -1;
    return 0;
}

int main(int count, char **words) {
    int size = words[0] ? 200000 / count : 0;
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, 0, work, &size);
    pthread_cancel(thread);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, 0);
    printf("%d %a\n", done, v[77]);
    return 0;
}
