static unsigned mix(unsigned x)
{
    for (int k = 0; k < 400; k++)
        x = (x ^ x >> 13) * 2654435761u + k;
    return x;
}

void shade(int n, unsigned *out)
{
    for (int i = 0; i < n; i++)
        out[i] = mix(out[i] + i);
    for (int i = 0; i < n; i++)
        out[i] = mix(out[i] + i);
}

unsigned chain(int n, unsigned *cells)
{
    unsigned last = 0;
    for (int i = 0; i < n; i++)
        last = last * 31 + mix(cells[i]);
    for (int i = 0; i < n; i++)
        cells[i] = mix(cells[mix(cells[i] + i) % n]);
    return last + cells[n - 1];
}

static long count(int rows, int columns)
{
    if (rows == 0 || columns == 0)
        return 1;
    return count(rows - 1, columns) + count(rows, columns - 1);
}

long paths(int rows, int columns)
{
    return count(rows, columns);
}
