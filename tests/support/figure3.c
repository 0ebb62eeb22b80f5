#define NITER 1000000
#define MAX 100
int array[MAX], printf(const char *, ...);
int main(void) { int P, Q, aux, sum = 0; for (Q = 0; Q < MAX; Q++) array[Q] = Q * 37 % 1000;
for (P = 0; P < NITER; P++) {
    Q = P % (MAX) + 1;
    aux = array[Q - 1];
    Q = (4 * aux) % (MAX) + 1;
    array[Q - 1] = aux;
}
for (Q = 0; Q < MAX; Q++) sum += array[Q] * (Q + 1);
printf("%d\n", sum);
return 0;
}
