//# The shapes that a rewritten loop takes, and the statements inside them.

//@ assign_if_different
if ($target != $value)
    $target = $value;

//@ assign_if_bits_differ
if (__builtin_memcmp(&$target, &$value, sizeof $value) != 0)
    $target = $value;

//@ discard
(void)$value;

//# The iterations by number, for loops that OpenMP does not take as they are written.
//@ counted
for ($counter = 0; $counter < $trips; $counter++) {
    $body
}

//# The arithmetic is unsigned, so that it wraps as the variable itself would.
//@ advanced
($type)($first + (unsigned long)$count * $step)

//@ advanced_by_one
($type)($first + $count)

//@ retreated_by_one
($type)($first - $count)

//@ advanced_pointer
($first + (long)$count * $step)

//# Each thread in turn. With a static schedule that is the order of their iterations.
//@ in_thread_order
#pragma omp for ordered schedule(static, 1) nowait
for ($turn = 0; $turn < $threads(); $turn++) {
    #pragma omp ordered
    {
        $merges
    }
}

//@ noted
($flag = 1, $assignment)

//@ noted_with_nan
($assignment, $flag |= 1 + ($name != $name))

//@ pointed_to
(*$pointer)

//@ fill
for ($at = 0; $mine != $into && $at < $count; $at++)
    $mine[$at] = $identity;

//@ merge_elements
for ($at = 0; $mine != $into && $at < $count; $at++)
    if ($test)
        $into[$at] $assign $value;

//@ merge_all_elements
for ($at = 0; $mine != $into && $at < $count; $at++)
    $into[$at] $assign $value;

//@ copy
__builtin_memcpy($to, $from, $bytes);

//@ copy_if_ran
if ($ran && $to != (void *)$from)
    __builtin_memcpy($to, $from, $bytes);

//@ reserve
void *$pool = 0;

//@ reserved
(($pool = $reserve($bytes)) != 0)

//@ release
__builtin_free($pool);

//@ size_of
sizeof($name)

//@ shifted
((void *)((unsigned long)$pointer $sign $offset))

//@ once
do
    $body
while (0);

//@ errno
(*$location())

//# Bands of rows go to the threads in turn. A tile starts when those above it are done. OpenMP's own
//# `ordered(2)` would say this too, but clang's runtime hangs on a wait for a tile beyond the last.
//# The inner loop keeps its own step, so that the compiler still sees one iteration read what the last one wrote.
//@ pipeline
{
    const long $lanes = $threads() < $most_lanes ? $threads() : $most_lanes;
    const long $height = $band_height;
    const long $width = $columns / (8 * $lanes) + $least_width;
    const long $bands = ($rows + $height - 1) / $height, $tiles = ($columns + $width - 1) / $width;
    long $band, $tile, $row;
    for ($band = $thread(); $band < $bands && $thread() < $lanes; $band += $lanes)
        for ($tile = 0; $tile < $tiles; $tile++) {
            if ($band > 0)
                $await($done[($band - 1) % $lanes], ($band - 1) * $tiles + $awaited);
            for ($row = $band * $height; $row < ($band + 1) * $height && $row < $rows; $row++) {
                $set_row
                {
                    const long $column = $tile * $width;
                    long $left = $columns - $column < $width ? $columns - $column : $width;
                    $set_column
                    for (; $left > 0; $left--, $step)
                        $body
                }
            }
            __atomic_store_n($done[$band % $lanes], $band * $tiles + $tile + 1, __ATOMIC_RELEASE);
        }
}

//# The number of the last tile that each thread has finished, on a cache line of its own.
//@ progress
long $done[$most_lanes][8] = {{0}};

//@ tile_above
$tile + 1

//@ tile_above_and_next
($tile + 2 < $tiles ? $tile + 2 : $tiles)

//@ share_of
(($rows + $lanes - 1) / $lanes)

//# A pragma of the user's that their build does not switch on.
//@ type_of
__typeof__($example)

//@ nan
__builtin_nanf("")

//@ infinity
__builtin_inff()

//@ count_of
(long)($bytes / sizeof($type))

//@ unless_first
($thread() ? $own : $original)

//@ unless_last
($number + 1 < $trips ? $own : $original)

//@ declare_table
long *$pool = 0;

//@ table_reserved
(($pool = $table()) != 0)

//@ is_later_thread
($thread() != 0)

//# What the iterations just before `end` leave behind.
//@ replay
{
    long $earlier;
    for ($earlier = $end > $depth ? $end - $depth : 0; $earlier < $end; $earlier++) {
        $set
        $stmts
    }
}

//@ inherited
(__builtin_expect($flag, 1) ? $name : *($type const *)$inherit($table))

//# The variable's own address is not taken, so that it can stay in a register.
//# gcc gives a variable and its copy one place, even if the copy is `volatile`.
//@ set_aside
__asm__("" : "+m"($name)); /* lets the loop keep the original in a register */

//@ declare_last
__typeof__($name) $last = {0};

//@ note_last
$is_last = $number == $trips - 1;

//@ copy_variable
__builtin_memcpy(&$to, &$from, sizeof $to);

//@ bequeath
{
    $type $last = $name;
    $bequeath($table, $flag, &$last, sizeof $last);
}

//@ inspect_once
if ($passed && $answer < 0) {
    $inspections
    $answer = $passed;
}
$passed = $passed && $answer;

//@ unanswered
int $answer = -1; /* what the inspection below has found, once it has run */
