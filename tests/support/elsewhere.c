/* Functions that language.c calls. */
static unsigned seen;
static unsigned twice(unsigned x) { return 2 * x; }
static unsigned noted(unsigned x) { return x % 64 ? x : ++seen; }

unsigned (*pick(int which))(unsigned) { return which ? twice : noted; }
unsigned elsewhere(unsigned *table, unsigned key) { return table[key / 3] + seen; }
