static long churn(long value, int times) {
    return times ? churn((value * 75 + 74) % 65537, times - 1) : value;
}

/* Each iteration may read what an earlier one has written. */
void spread(int n, long *cells, const int *links) {
    for (int i = 0; i < n; i++) {
        long value = churn(cells[links[i]] + i, 50);
        if (value % 64 == 0)
            cells[value % n] = value;
    }
}
