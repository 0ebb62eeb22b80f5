/* Sorts whose calls keep to their own ranges, and twins whose calls do not. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 3000 };
static int global[COUNT];

static void merge(int *v, int *tmp, int lo, int mid, int hi)
{
    int a = lo, b = mid + 1, k = lo;
    while (a <= mid && b <= hi)
        tmp[k++] = v[a] <= v[b] ? v[a++] : v[b++];
    while (a <= mid)
        tmp[k++] = v[a++];
    while (b <= hi)
        tmp[k++] = v[b++];
    for (k = lo; k <= hi; k++)
        v[k] = tmp[k];
}

static void merge_sort(int *v, int *tmp, int lo, int hi)
{
    if (lo < hi) {
        int mid = (lo + hi) / 2;
        merge_sort(v, tmp, lo, mid); /* tasks: guarded */
        merge_sort(v, tmp, mid + 1, hi);
        merge(v, tmp, lo, mid, hi);
    }
}

static long inversions(int *v, size_t n)
{
    if (n < 2)
        return 0;
    size_t half = n / 2, a = 0, b = half, k = 0;
    long count = inversions(v, half) + inversions(v + half, n - half); /* tasks: guarded */
    int *tmp = malloc(n * sizeof *tmp);
    while (a < half && b < n)
        if (v[b] < v[a])
            count += half - a, tmp[k++] = v[b++];
        else
            tmp[k++] = v[a++];
    while (a < half)
        tmp[k++] = v[a++];
    memcpy(v, tmp, k * sizeof *v);
    free(tmp);
    return count;
}

static void swap(int *a, int *b)
{
    int t = *a;
    *a = *b;
    *b = t;
}

static int lomuto(int *v, int lo, int hi)
{
    int i = lo - 1;
    for (int j = lo; j < hi; j++)
        if (v[j] < v[hi])
            swap(&v[++i], &v[j]);
    swap(&v[i + 1], &v[hi]);
    return i + 1;
}

static void quicksort(int *v, int lo, int hi)
{
    if (lo >= hi)
        return;
    int p = lomuto(v, lo, hi);
    quicksort(v, lo, p - 1); /* tasks: guarded */
    quicksort(v, p + 1, hi);
}

/* Only elements that are known to be there stop its scans. */
static void scanning(int lo, int hi)
{
    int i = lo, j = hi, pivot = global[(lo + hi) / 2];
    do {
        while (global[i] < pivot)
            i++;
        while (global[j] > pivot)
            j--;
        if (i <= j) {
            int t = global[i];
            global[i++] = global[j];
            global[j--] = t;
        }
    } while (i <= j);
    if (lo < j)
        scanning(lo, j); /* tasks: guarded */
    if (i < hi)
        scanning(i, hi);
}

static void hoare(double *v, int n)
{
    if (n < 2)
        return;
    double pivot = v[n / 2];
    int i, j;
    for (i = 0, j = n - 1;; i++, j--) {
        while (v[i] < pivot)
            i++;
        while (v[j] > pivot)
            j--;
        if (i >= j)
            break;
        double t = v[i];
        v[i] = v[j];
        v[j] = t;
    }
    hoare(v, i); /* tasks: guarded */
    hoare(v + i, n - i);
}

/* This pivot is no element, so a scan may run into a neighbour's range. */
static void unstopped(int *v, int lo, int hi)
{
    if (hi - lo < 8)
        return;
    int i = lo, pivot = v[lo] / 2 + 7;
    for (int pass = 0; pass < 2; pass++) {
        while (v[i] < pivot)
            i++;
        v[lo] += (i - lo) & 1;
    }
    unstopped(v, lo, (lo + hi) / 2); /* tasks: sequential */
    unstopped(v, (lo + hi) / 2, hi);
}

/* The halves share their middle element, so each call waits for the one before. */
static void overlapping(int *v, int lo, int hi)
{
    if (hi - lo < 2) {
        v[hi] = (v[lo] * 3 + v[hi]) % 1000;
        return;
    }
    int mid = lo + (hi - lo) / 2;
    overlapping(v, lo, mid); /* tasks: guarded */
    overlapping(v, mid, hi);
}

/* Its limit may be the largest that there is. */
static void limited(int *v, size_t lo, size_t hi, size_t limit)
{
    if (hi - lo < 8) {
        for (size_t i = lo; i < hi && i < limit; i++)
            v[i] = v[i] % 1000 * 3 + lo;
        return;
    }
    size_t mid = lo + (hi - lo) / 2;
    limited(v, lo, mid + 1, limit); /* tasks: guarded */
    limited(v, mid, hi, limit);
}

/* All calls merge through the start of one buffer. */
static void shared_buffer(int *v, int *tmp, int n)
{
    if (n < 2)
        return;
    shared_buffer(v, tmp, n / 2); /* tasks: sequential */
    shared_buffer(v + n / 2, tmp, n - n / 2);
    for (int k = 0; k < n; k++)
        tmp[k] = v[n - 1 - k];
    memcpy(v, tmp, n * sizeof *v);
}

static int *filled(int *v)
{
    unsigned seed = 1;
    for (int i = 0; i < COUNT; i++)
        v[i] = (seed = seed * 1664525u + 1013904223u) >> 20;
    return v;
}

static void show(const int *v)
{
    unsigned sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum = sum * 31 + v[i];
    printf("%u\n", sum);
}

int main(void)
{
    static int v[COUNT], tmp[COUNT];
    static double real[COUNT];
    merge_sort(filled(v), tmp, 0, COUNT - 1), show(v);
    printf("%ld\n", inversions(filled(v), COUNT)), show(v);
    quicksort(filled(v), 0, COUNT - 1), show(v);
    filled(global), scanning(0, COUNT - 1), show(global);
    for (int i = 0; i < COUNT; i++)
        real[i] = i * 7919 % 1013;
    hoare(real, COUNT);
    printf("%g %g\n", real[17], real[COUNT / 2]);
    filled(v)[COUNT - 1] = 1 << 20;
    unstopped(v, 0, COUNT - 1), show(v);
    overlapping(filled(v), 0, COUNT - 1), show(v);
    limited(filled(v), 0, 200, -1), limited(v, 0, 200, (size_t)-1 / 2), show(v);
    shared_buffer(filled(v), tmp, COUNT), show(v);
    /* The buffer is a part of the array here. */
    merge_sort(filled(v), v + COUNT / 3, 0, COUNT / 2), show(v);
    return 0;
}
