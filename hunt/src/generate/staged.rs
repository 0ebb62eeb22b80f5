//! Programs whose loop has a head, costly work, a tail and exits, in any order and with any dependences between them.
//!
//! In the text `v` is the result of an iteration's work. A word in capitals is a total, which may be stored in several ways.

use super::workspaces::{Workspace, workspace};
use super::{Files, Program, pieces};
use crate::tape::Tape;
use std::collections::BTreeMap;

/// With this input plus its number in its file, a program may end the process. The others then do nothing.
pub const FATAL_INPUT: u64 = 100;

/// A loop's header, what its body starts with, what its work depends on, and what its body ends with.
const HEADS: [[&str; 4]; 36] = [
    ["for (i = 0; i < n; i++)", "", "i", ""],
    ["for (int k = n - 1; k >= 0; k -= 2)", "", "k", ""],
    ["for (x = 0.5; x < n; x += 0.75)", "", "(int)x", ""],
    ["for (p = nodes; p; p = p->next)", "", "p->key", ""],
    ["while (p)", "struct @node *own = p; p = p->next;", "own->key", ""],
    ["for (i = 0; i < n; i++)", "p = &nodes[i * 7 % 5];", "p->key", ""],
    ["for (p = nodes, i = 0; i < n; p = p->next ? p->next : nodes + n / 2, i += 1)", "", "p->key", ""],
    ["while (fgets(line, sizeof line, in))", "", "atoi(line)", ""],
    ["while (fgets(line, 6, in))", "if (line[0] == '7') continue;", "line[0] + line[1]", ""],
    [
        "while (getline(&text, &room, in) > 0)",
        "text[strcspn(text, \"\\n\")] = 0;",
        "strlen(text) + text[0]",
        "",
    ],
    ["while (fscanf(in, \"%d%*s\", &read) == 1)", "", "read", ""],
    ["for (;;)", "char block[5]; if (fread(block, 1, 5, in) < 5) break;", "block[0] + block[4]", ""],
    ["while (@next(in, &read))", "", "read", ""],
    ["while ((read = getc(in)) != EOF)", "if (read != ' ') continue;", "read + i++", ""],
    ["for (i = 0; i < n; i++)", "int drawn = rand() % 90;", "drawn", ""],
    ["for (i = 0; i < n; i++)", "", "rand() % 90", ""],
    ["for (i = 0; i < n; i++)", "seed = seed * 69069u + 1;", "seed >> 25", ""],
    [
        "for (i = 0; i < n; i++)",
        "unsigned pair[2]; for (j = 0; j < 2; j++) pair[j] = @draw(&seed);",
        "pair[0] ^ pair[1]",
        "",
    ],
    [
        "while (fgets(line, sizeof line, in))",
        "word = strtok(line, \" \"); read = *strtok(0, \"\\n\");",
        "@hash(word) + read",
        "",
    ],
    [
        "while (fgets(line, sizeof line, in))",
        "word = strchr(line, ' '); *word++ = 0;",
        "@hash(word) + atoi(line)",
        "",
    ],
    [
        "while (getline(&text, &room, in) > 0)",
        "char *parts[2]; parts[0] = strtok(text, \" \"); parts[1] = strtok(0, \" \");",
        "@hash(parts[i & 1])",
        "",
    ],
    [
        "while (getline(&text, &room, in) > 0)",
        "char *start = text, *rest = strchr(text, ' '); *rest = 0;",
        "rest - start",
        "",
    ],
    ["while (@read(in, &record))", "", "@hash(record.first.bytes) + record.second.used", ""],
    ["while (@read(in, held))", "", "@hash(held->first.bytes) ^ @hash(held->second.bytes)", ""],
    ["while (@read(in, held))", "", "@weigh(held)", ""],
    ["for (i = 0; i < n; i++)", "", "@noise(3)", ""],
    ["for (i = 0; i < n; i++)", "", "@noise(n % 5)", ""],
    ["for (i = 0; i < n; i++)", "", "@shake(&seed, 4)", ""],
    ["for (p = nodes; p; p = p->next)", "", "@hash(p->name)", ""],
    ["for (p = nodes; p; p = p->next)", "", "p->own[1]", ""],
    ["while (fgets(line, sizeof line, in))", "free(text); text = strdup(line);", "@hash(text)", ""],
    [
        "while (fgets(line, sizeof line, in))",
        "text = realloc(text, 30 + strlen(line) * 9); strcpy(text, line);",
        "@hash(text)",
        "",
    ],
    [
        "for (i = 0; i < n; i++)",
        "text = realloc(text, 2 + i % 50); text[0] = 1 + @work(i) % 99, text[1] = 0;",
        "@hash(text)",
        "",
    ],
    [
        "for (i = 0; i < n; i++)",
        "char *old = text; text = calloc(2, 1); text[0] = 1 + @work(i) % 99; read = @hash(old); free(old);",
        "read",
        "",
    ],
    ["do", "", "i", "} while (++i < n);"],
    ["while (i < n)", "", "i", "i += 1 + (i & 1); }"],
];

/// Each has `v`. Some feed the work or the head, so that fewer cuts are legal.
const TAILS: [&str; 50] = [
    "SUM += v * 0.1;",
    "SUM = SUM * 0.5 + v % 1000 / 7.0;",
    "CHECK = CHECK * 31 + v;",
    "COUNT++;",
    "printf(\"%u\\n\", v);",
    "putchar('a' + v % 26);",
    "printf(\"%u %.3f %d\\n\", v, SUM, COUNT);",
    "@emit(v);",
    "@paint(v);",
    "@note(v);",
    "{ char word[16]; snprintf(word, sizeof word, \"%x\", v); puts(word); }",
    "{ unsigned char bytes[3] = {'0' + v % 8, '0' + v % 5, '\\n'}; fwrite(bytes, 1, 3, stdout); }",
    "printf(\"<%s>\", line);",
    "bins[v % 8] += 1.0f / (1 + v % 13);",
    "{ bins[COUNT & 7] += v % 3; bins[v % 8] -= 0.3f; }",
    "for (j = 0; j < 3; j++) bins[(v + j) % 8] += j * 0.7f;",
    "for (j = 0; j < 5; j++) { float f = @work(v + j) % 9 * 0.1f; bins[v % 8] += f; bins[j] -= f; }",
    "if (v > BEST) { BEST = v; where = (int)(v % 77); }",
    "if (v % 5 == 0) BEST = v;",
    "out[COUNT++ % 64] = v;",
    "out[v % 64] = out[(v + 1) % 64] + 1;",
    "{ if (used == space) list = realloc(list, (space = 2 * space + 1) * sizeof *list); list[used++] = v; }",
    "{ int slot = COUNT++ % 64; out[slot] = v; CHECK += slot; }",
    "v += CHECK % 3;",
    "v = @work(v + (unsigned)COUNT);",
    "if (p) p->value = p->value * 3 + v;",
    "if (p) p->value = @work(p->value + v);",
    "nodes[v % 5].value += v;",
    "seed += v % 2;",
    "SUM += sqrt((double)(v % 40) - 1) > 2;",
    "CHECK += errno == EDOM, errno = 0;",
    "CHECK += rand() % 7;",
    "line[v % 4] = 'x';",
    "printf(\"(%s)\", word);",
    "CHECK += word == line;",
    "if (v % 7 == 0) kept = word;",
    "v += @hash(kept);",
    "v += @weigh(&record);",
    "held->second.used += v % 2;",
    "v += @noise(2);",
    "for (j = 0; j < 2; j++) printf(\"%u %d %d\\n\", @work(rand() % 9), -j, i);",
    "for (j = 0; j < 2; j++) out[@work(rand() % 9) % 64] = out[0] + v;",
    "for (j = 0; j < 2; j++) bins[@work(@draw(&seed)) % 8] += v % 5 * 0.1f + j;",
    "v += @noise(v % 3);",
    "v ^= @shake(&seed, n % 3 + 1);",
    "if (p) p->value += @work(@hash(p->name) + v);",
    "if (p && p->next) p->next->name[0] = 'a' + v % 3;",
    "if (p) p->own[v % 2] += @work(p->own[0] + v);",
    "if (p) p->name[1] = 'a' + @work(v) % 3;",
    "switch (v % 4) { case 0: COUNT += 2; break; case 1: putchar('.'); default: SUM += 0.3; }",
];

const EXITS: [&str; 9] = [
    "if (v % 4 == 1) continue;",
    "if (v % 29 == 3) break;",
    "if (v % 23 == 5) { where = (int)v % 1000; break; }",
    "if (v % 31 == 7) { puts(\"found\"); return 1 + (int)(v % 9); }",
    "for (j = 0; j < 3; j++) if (@work(v + j) % 71 == 0) goto @end;",
    "if (v % 3 == 0 && ++COUNT > 6) break;",
    "if (is_fatal && v % 11 == 2) { printf(\"bad %u\\n\", v); exit(3); }",
    "@insist(!is_fatal || v % 13 != 4);",
    "if (v % 17 == 1) return -1;",
];

const FRAME: &str = r#"struct @node { unsigned key, value; struct @node *next; char name[4]; unsigned *own; };
struct @text { size_t used, room; char *bytes; };
struct @record { int number; struct @text first, second; };
struct @totals { double sum; unsigned check, best; int count; };
static struct @totals @all;
static unsigned @work(unsigned key)
{
    for (unsigned round = 0; round < 40 + key % 7 * 60; round++)
        key = (key ^ key >> 13) * 2654435761u + round;
    return key >> 4;
}
static unsigned @draw(unsigned *state) { return (*state = *state * 1664525u + 1013904223u) >> 26; }
static int @next(FILE *in, int *value)
{
    int letter = getc(in);
    for (*value = 0; letter != EOF && letter != '\n'; letter = getc(in))
        *value = (*value + letter) % 97;
    return letter != EOF;
}
static unsigned @hash(const char *text)
{
    unsigned hash = 0;
    while (text && *text)
        hash = hash * 31 + *text++;
    return hash % 1000;
}
static int @fill(FILE *in, struct @text *to, int end)
{
    int letter;
    for (to->used = 0; (letter = getc(in)) != EOF && letter != end; to->bytes[to->used] = 0) {
        if (to->used + 2 > to->room)
            to->bytes = realloc(to->bytes, to->room = 2 * to->room + 2);
        to->bytes[to->used++] = letter;
    }
    return letter != EOF;
}
static int @read(FILE *in, struct @record *to) { return ++to->number && @fill(in, &to->first, ' ') && @fill(in, &to->second, '\n'); }
static unsigned @weigh(const struct @record *record) { return record->number + @hash(record->second.bytes); }
static unsigned @noise(int count)
{
    unsigned noise = 0;
    for (int at = 0; at < count; at++)
        noise = @work(noise + rand() % 50);
    return noise;
}
static unsigned @shake(unsigned *state, int count)
{
    unsigned noise = @draw(state);
    for (int at = 1; at < count; at++)
        noise = @work(noise) + @draw(state);
    return noise;
}
static void @emit(unsigned v) { printf("[%u]", v % 100); }
static void @note(unsigned v) { static unsigned seen; seen = seen * 3 + @work(v); @all.check ^= seen; }
static void @paint(unsigned v)
{
    for (int at = 0; at < 4; at++)
        putc('A' + @work(v + at) % 26, stdout);
}
static void @insist(int holds) { if (!holds) { fputs("failed\n", stdout); exit(4); } }
HELPERS
static int @loops(int n, int is_fatal, FILE *in, struct @node *nodes, struct @totals *totals, float *bins, unsigned *out)
{
    struct @node *p = nodes;
    int i = 0, j, read = 0, where = -1, count = 0, used = 0, space = 0;
    unsigned seed = n, check = 1, best = 0, *list = 0;
    double x = 0, sum = 0;
    char line[24] = "none", *text = 0, *word = line;
    const char *kept = "";
    struct @record record = {0}, *held = calloc(1, sizeof *held);
    size_t room = 0;
    DECLARATION
LOOP
@end:
    AFTER
    printf("\n%d %d %d %d %u %u %u %a %a %s", i, read, where, count, seed, check, best, x, sum, line);
    printf(" %d %s\n", p ? (int)(p - nodes) : -1, text ? "text" : "");
    for (j = 0; j < used; j++)
        printf("%u ", list[j]);
    printf("%s %s %u %u %zu", word, kept, @weigh(&record), @weigh(held), held->second.used);
    free(list);
    free(text);
    return 0;
}
static void @run(int input)
{
    static struct @node nodes[200];
    static unsigned out[64];
    struct @totals totals = {0};
    float bins[8] = {0};
    int n = 5 + input * 37 % 190, result;
    FILE *in;
    if (input >= FIRST_FATAL && input != OWN_FATAL)
        return;
    in = tmpfile();
    for (int i = 0; i < n; i++) {
        nodes[i] = (struct @node){i * 11 % 89, i, i + 1 < n ? &nodes[i + 1] : 0, {'a' + i % 9, 'b'}, 0};
        nodes[i].own = OWN;
        fprintf(in, "%d %.*s%s", i * 13 % 83, 1 + i % 9, "abcdefghi", i + 1 < n || input % 2 ? "\n" : "");
    }
    rewind(in);
    srand(input);
    errno = 0;
    result = @loops(n, input == OWN_FATAL, in, nodes, &totals, bins, out);
    printf("@ %d %d", result, errno == EDOM);
    printf(" %d %ld %d", feof(in) != 0, ftell(in), rand());
    printf(" %a %u %u %d", totals.sum, totals.check, totals.best, totals.count);
    printf(" %a %u %u %d\n", @all.sum, @all.check, @all.best, @all.count);
    for (int i = 0; i < 64; i++)
        printf("%a %u %u %s %u,", bins[i % 8], out[i], nodes[i].value, nodes[i].name, nodes[i % n].own[1]);
    fclose(in);
}
"#;

pub const HEADERS: &str =
    "#include <errno.h>\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";

fn statement(tape: &mut Tape, may_continue: bool) -> String {
    if tape.chance(20) {
        return tape.pick(&EXITS[usize::from(!may_continue)..]).to_owned();
    }
    let tail = tape.pick(&TAILS);
    match tape.weighted(&[6, 2, 1]) {
        0 => tail.to_owned(),
        1 => format!("if (v % 3) {tail}"),
        _ => format!("for (int again = 0; again < 2; again++) {{ v = @work(v); {tail} }}"),
    }
}

fn the_loop(tape: &mut Tape, reusing: &[String]) -> String {
    let [header, start, key, end] = tape.pick(&HEADS);
    let mut lines = vec![format!("{header} {{")];
    lines.extend(
        tape.chance(15).then(|| tape.pick(&["printf(\"> \");", "COUNT += 3;", "@emit(n);"]).to_owned()),
    );
    lines.extend([start.to_owned(), format!("unsigned v = @work({key});")]);
    lines.extend_from_slice(reusing);
    for _ in 0..tape.weighted(if reusing.is_empty() { &[1, 8, 6, 3, 1] } else { &[3, 2] }) {
        lines.push(statement(tape, !header.starts_with("while (i")));
    }
    lines.push(
        tape.pick(&["out[v % 64] ^= v;", "CHECK ^= v;", "printf(\"%u;\", v % 10);", "COUNT += v & 1;"])
            .to_owned(),
    );
    lines.push(if end.is_empty() { "}" } else { end }.to_owned());
    String::from_iter(lines.iter().filter(|it| !it.is_empty()).map(|it| format!("    {it}\n")))
}

pub fn program(name: &str, mut tape: Tape) -> Program {
    let reused = if tape.chance(35) { workspace(&mut tape) } else { Workspace::default() };
    let text = FRAME
        .replace("LOOP\n", &the_loop(&mut tape, &reused.statements))
        .replace("HELPERS\n", &reused.helpers)
        .replace("DECLARATION", &reused.declaration)
        .replace("AFTER", &reused.after);
    let places = ["SUM", "CHECK", "BEST", "COUNT"]
        .map(|word| (word, [tape.pick(&["", "", "@all.", "totals->"]), &word.to_lowercase()].concat()));
    let number: u64 = name.trim_start_matches('p').parse().unwrap_or(0);
    let inputs = [("FIRST_FATAL", FATAL_INPUT), ("OWN_FATAL", FATAL_INPUT + number % crate::campaign::BATCH)];
    let inputs = inputs.map(|(word, input)| (word, input.to_string()));
    let own = tape.pick(&["calloc(2, 4)", "calloc(2, 4)", "i % 2 ? nodes[i - 1].own : calloc(2, 4)"]);
    let meanings = BTreeMap::from_iter(places.into_iter().chain(inputs).chain([("OWN", own.to_owned())]));
    let main = String::from_iter(pieces(&text).map(|word| meanings.get(word).map_or(word, String::as_str)))
        .replace('@', &format!("{name}_"));
    Program {
        name: name.to_owned(),
        files: Files { main, ..Files::default() },
        changes: Vec::new(),
        has_exact_sums: false,
        has_stages: true,
        choices: tape.into_choices(),
    }
}
