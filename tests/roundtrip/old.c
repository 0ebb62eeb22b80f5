/* C from before the standard: implicit int, implicit declarations and K&R definitions. */
int printf();
static count;
double half();

char *skip(text, n, unused)
    register char *text;
    short n;
{
    return text + n;
}

double half(x) float x; { return x / 2; }

twice(x) { return 2 * x; }

main() {
    auto i = 3;
    count = later(i) + twice(2);
    printf("%s %g %d %d\n", skip("abc", 1, 0), half(3.0), count, (int)strlen("four"));
    return 0;
}

later(n) int n; { return n + 1; }
