/* C's library, where Java's own would give something else. */
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define ERROR_OF(call) (errno = 0, result = call, errno)

static double result;
static const double reals[] = {0, -0.0, 0.5, -1, 1, 1.5, -2.5, 0.15, 2.675, 9.9999995, 0.49999999999999994, 1e-5, 8,
                               123456.5, 1e15, 1e23, DBL_MAX, 5e-324, INFINITY, -INFINITY, NAN, -NAN};

/* The sign of a NaN that arithmetic gives is left open. */
static void show(double x) { printf(" %.12g", isnan(x) ? NAN : x); }

static void formats(void) {
    const char *real[] = {"%f", "%.0f", "%#.0f", "%+.2f", "%012.1f", "%-9.3F", "% e", "%.0E", "%#.0e", "%.20e", "%g",
                          "%#.3g", "%.0g", "%.17G", "%010g", "%a", "%.1a", "%#.0A", "%020.14a"};
    const char *whole[] = {"%d", "%+5i", "%-5d", "% 05d", "%.0d", "%08.3d", "%u", "%#x", "%#06X", "%#o", "%hhd", "%hu"};
    const int wholes[] = {0, 7, -42, 200, INT_MAX, INT_MIN};
    for (int i = 0; i < COUNT(reals); i++, puts(""))
        for (int j = 0; j < COUNT(real); j++) printf(real[j], reals[i]), putchar('|');
    for (int i = 0; i < COUNT(wholes); i++, fputs("\n", stdout))
        for (int j = 0; j < COUNT(whole); j++) fprintf(stdout, whole[j], wholes[i]), fputc('|', stdout);
    char text[8], open[2] = {'o', 'k'};
    int length = snprintf(text, sizeof text, "%s-%lld", "naïve", LLONG_MIN);
    length += printf("%*d|%-*d|%*.*f|%.*f|%5.2s|%-3c|%.2s|%%|%s|%lx\n", -4, 1, 3, 2, 7, 2, M_PI, -1, M_E, "abc", 'z', open, text, -1L);
    fflush(stdout);
    printf("%d\n", length);
}

static void mathematics(void) {
    for (int i = 0; i < COUNT(reals); i++, puts("")) {
        double x = reals[i], whole;
        float f = x;
        int power;
        double all[] = {round(x), trunc(x), rint(x), floor(x), ceil(x), sqrt(x), cbrt(x), log(x), log2(x), exp2(x),
                        asinh(x), acosh(x), atanh(x), tanh(x), modf(x, &whole), frexp(x, &power), ldexp(x, -3),
                        sqrtf(f), fabsf(f), roundf(f), fmodf(f, 0.3f), fmaf(f, f, -1), nextafterf(f, 0)};
        for (int j = 0; j < COUNT(all); j++) show(all[j]);
        show(whole);
        printf(" %d %d %d %d %ld", power, isinf(x), isfinite(x), !signbit(x), fabs(x) < 1e9 ? lround(x) : 0);
        printf(" %d", ERROR_OF(log(x))), printf(" %d", ERROR_OF(expf(-f))), printf(" %d", ERROR_OF(pow(x, -21.5)));
        printf(" %d", ERROR_OF(ldexp(x, -3))), printf(" %d", ERROR_OF(fmod(1, x)));
        for (int j = 2; j < COUNT(reals) - 1; j += j == 4 ? 14 : 1) {
            double y = reals[j];
            show(pow(x, y)), show(fmod(x, y)), show(fmin(x, y)), show(fmax(x, y)), show(fdim(x, y));
            show(hypot(x, y)), show(atan2(x, y)), show(copysign(x, y));
        }
    }
}

static void numerals(void) {
    const char *texts[] = {"42", "  -17x", "+0x1Fp-1", "017", "", "-", "1e3", ".5e", "99999999999999999999", "-inf", "0x"};
    for (int i = 0; i < COUNT(texts); i++) {
        char *end, *real_end;
        printf("%s ", (errno = 0, strtol(texts[i], NULL, 10), strerror(errno)));
        long whole = strtol(texts[i], &end, 0);
        double real = strtod(texts[i], &real_end);
        printf("%d %ld %s %lu %g %s %g\n", atoi(texts[i]), whole, end, strtoul(texts[i], NULL, 16), real, real_end, atof(texts[i]));
    }
    int first = 0, second = 0;
    float real = 0;
    char word[8], letter, set[8];
    int count = sscanf(" 12,-0x1f 2.5e1 long_word abc9", "%d ,%i %f %4s%c%*s %[a-c]%d", &first, &second, &real, word, &letter, set, &first);
    printf("%d %d %d %g %s %c %s", count, first, second, real, word, letter, set);
    printf(" %d %d\n", sscanf("x", "%d", &first), sscanf(" ", "%d", &first));
}

static void memory(void) {
    int far[3];
    double one = 1;
    unsigned long bits;
    memset(far, 0x3f, sizeof far);
    memset(far, -1, 6);
    memcpy(&bits, &one, sizeof bits);
    printf("%x %x %x %lx %d %d\n", far[0], far[1], far[2], bits, memcmp(far, far + 1, 4) > 0, !calloc(ULONG_MAX / 2, 4));
    char line[40], copy[8];
    strcat(strcpy(line, "one, two"), ",,Three 3");
    strncpy(copy, strchr(line, 't'), 3)[3] = 0;
    printf("%zu %s %s %d %d", strlen(line), copy, strstr(line, "Th"), strcmp(copy, "twofold") < 0, strncmp(line, "only", 2));
    for (char *word = strtok(line, ", "); word; word = strtok(NULL, ", "))
        printf(" %c%d%d%d", toupper(*word), !isdigit(*word), !isupper(*word), !isalnum(*word));
    printf("\n%d %d %ld", rand(), abs(-3), labs(-4));
    srand(UINT_MAX - 5);
    srand48(7);
    printf(" %d %a\n", rand(), drand48());
}

int main(void) {
    formats();
    mathematics();
    numerals();
    memory();
    exit(3);
}
