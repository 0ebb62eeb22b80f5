//! Statements of a staged loop that reuse a buffer, rightly or so that an earlier iteration shows through.
//!
//! A buffer starts with four zeros, and a read that may miss this iteration's items stays among those. So the original
//! is well-defined either way.

use crate::tape::Tape;

/// How the buffer is declared, and then its items, their number, its room, and a call that makes room for `need`.
const HOLDERS: [[&str; 5]; 3] = [
    [
        "struct @list own_list = {calloc(4, 4), 0, 4};",
        "own_list.items",
        "own_list.used",
        "own_list.room",
        "@reserve(&own_list, need);",
    ],
    [
        "struct @list *heap_list = @new_list();",
        "heap_list->items",
        "heap_list->used",
        "heap_list->room",
        "@reserve(heap_list, need);",
    ],
    [
        "unsigned *items = calloc(4, 4); COUNTER filled = 0, limit = 4;",
        "items",
        "filled",
        "limit",
        "items = @enlarge(items, &limit, need);",
    ],
];

/// Each makes room for `need` items.
const GROWTH: [&str; 6] = [
    "if (need > ROOM) { ROOM = need; ITEMS = realloc(ITEMS, ROOM * sizeof(unsigned)); }",
    "if (need >= ROOM) ITEMS = realloc(ITEMS, 4 * (ROOM = 2 * need + 1));",
    "if (ROOM < need) { while (ROOM < need) ROOM *= 2; ITEMS = realloc(ITEMS, ROOM << 2); }",
    "if (!(need <= ROOM)) { unsigned *moved = realloc(ITEMS, (need + 3) * 4); if (!moved) abort(); ITEMS = moved, ROOM = need + 3; }",
    "while (need > ROOM) { ROOM += ROOM / 2; ITEMS = realloc(ITEMS, ROOM * sizeof(unsigned)); }",
    "if (need > ROOM) ITEMS = memset(realloc(ITEMS, (ROOM = need + 4) * 4), 0, 16);",
];

/// The usual way comes first in each of these.
const RESETS: [&str; 4] =
    ["USED = 0;", "if (v % 4) USED = 0;", "USED = USED > 9 ? 0 : USED;", "USED = v % 2;"];

const FILLS: [&str; 6] = [
    "for (unsigned left = v % 23; left; left--) { COUNTER need = USED + 1; GROW ITEMS[USED++] = @work(v + left); }",
    "{ COUNTER need = USED + v % 19; GROW while (USED < need) ITEMS[USED] = @work(v + USED), USED++; }",
    "{ unsigned part[3] = {v, v / 3, v / 7}; COUNTER need = USED + 3; GROW memcpy(ITEMS + USED, part, sizeof part); USED += 3; }",
    "{ COUNTER need = 1 + v % 3; GROW for (USED = 0; USED < need; USED++) if ((v >> USED) & 1) ITEMS[USED] = v; }",
    "{ COUNTER need = 1 + v % 3; GROW for (USED = 0; USED < need; USED++) ITEMS[USED] += v; }",
    "{ COUNTER need = 2 + v % 17; GROW memset(ITEMS, 0, need * 4); USED = need; ITEMS[v % need] += v; }",
];

const USES: [&str; 10] = [
    "for (COUNTER at = 0; at < USED; at++) v = @work(v + ITEMS[at]);",
    "for (COUNTER at = USED; at > 0; at--) v = @work(v ^ ITEMS[at - 1]);",
    "for (unsigned *at = ITEMS; at < ITEMS + USED; at++) v += @work(*at);",
    "for (COUNTER at = 0; at < USED; at++) printf(\"%u \", @work(ITEMS[at]) % 10);",
    "if (USED > 1) v = @work(ITEMS[0] + ITEMS[USED - 1]);",
    "v = @work(v + ITEMS[0]);",
    "if (USED < 4) v = @work(v + ITEMS[USED]);",
    "for (COUNTER at = 0; at <= USED && at < 4; at++) v = @work(v + ITEMS[at]);",
    "v = @work(v + (USED + 2 > ROOM));",
    "if (USED == ROOM) putchar('!');",
];

const ENDS: [&str; 3] = ["", "printf(\"%d\", (int)USED);", "printf(\"%u\", ITEMS[0]);"];

const HELPERS: &str = "struct @list { unsigned *items; COUNTER used, room; };
static struct @list *@new_list(void)
{
    struct @list *list = calloc(1, sizeof *list);
    list->items = calloc(list->room = 4, 4);
    return list;
}
static void @reserve(struct @list *list, COUNTER need) { IN_LIST }
static unsigned *@enlarge(unsigned *items, COUNTER *room, COUNTER need) { IN_PARTS return items; }
";

#[derive(Default)]
pub struct Workspace {
    pub helpers: String,
    pub declaration: String,
    pub statements: Vec<String>,
    pub after: String,
}

/// One of the first `usual`, or now and then any.
fn mostly(tape: &mut Tape, choices: &[&'static str], usual: usize) -> &'static str {
    if tape.chance(20) { tape.pick(choices) } else { tape.pick(&choices[..usual]) }
}

pub fn workspace(tape: &mut Tape) -> Workspace {
    let [declaration, items, used, room, call] = tape.pick(&HOLDERS);
    let (counter, growth) = (tape.pick(&["int", "size_t", "unsigned", "long"]), mostly(tape, &GROWTH, 5));
    let grow = tape.pick(&[call, growth]);
    let named = |text: &str, items, room| {
        text.replace("ITEMS", items).replace("ROOM", room).replace("COUNTER", counter)
    };
    let spelled = |text: &str| named(&text.replace("GROW", grow).replace("USED", used), items, room);
    let mut statements = vec![mostly(tape, &RESETS, 1)];
    for _ in 0..tape.weighted(&[0, 3, 1]) {
        statements.extend([mostly(tape, &FILLS, 3), mostly(tape, &USES, 5)]);
    }
    Workspace {
        helpers: spelled(HELPERS)
            .replace("IN_LIST", &named(growth, "list->items", "list->room"))
            .replace("IN_PARTS", &named(growth, "items", "(*room)")),
        declaration: spelled(declaration),
        statements: statements.into_iter().map(spelled).collect(),
        after: spelled(&[mostly(tape, &ENDS, 1), " free(ITEMS);"].concat()),
    }
}
