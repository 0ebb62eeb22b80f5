//# An offloaded nest: its kernels before the function, and a launch where each loop stood.

//# A name or flags of the runtime's, or of these templates.
//@ fixed
$name

//@ trips
LR_TRIPS((long)$high - (long)$low + $extra, $step)

//@ trips_from_zero
LR_TRIPS((long)$high, $step)

//@ nth
($type)($first + $at * $step)

//@ unless_null
($pointer ? $value : 0)

//@ row
(($type)LR_ROW($table, $row))

//@ record
struct $name {
    $fields
};

//@ function
LR_FUNCTION $declarator($parameters)
$body

//@ unpack_value
const $declarator = bfca_values.$name;

//@ unpack_array
$declarator = ($type)($memory);

//@ device_array
bfca_memory$number + bfca_range.shift[$number]

//@ host_array
bfca_arrays[$number]

//@ memory_parameter
LR_GLOBAL char *bfca_memory$number

//@ sums_parameter
LR_GLOBAL char *bfca_sums

//@ found_parameter
lr_footprint *bfca_found

//@ struct
struct $name

//# A member that a device cannot use only keeps its room.
//@ padding
long $name[$count]

//@ library_function
${family}($name)

//@ per_lane
$name[LR_LANES($lanes)]

//@ in_tile
($tile + $at)

//@ each
${hint}${each}($axis, $at, $trips) {
    $stmts
}

//@ strips
LR_STRIPS($at, $trips, $lanes) {
    $stmts
}

//@ each_lane
${hint}LR_EACH_LANE {
    $stmts
}

//@ shared
LR_LOCAL $type $name[$length];

//@ shared_element
$name[$at]

//# What all the lanes read in an inner loop is loaded once, a tile at a time.
//@ tiled
for (long $tile = 0, $trips = $count; $tile < $trips; $tile += $length) {
    const int $size = (int)LR_MIN($trips - $tile, $length);
    LR_BARRIER;
    LR_SHARE($at, $size) {
        $index
        $loads
    }
    LR_BARRIER;
    for (int $at = 0; $at < $size; $at++) {
        $index
        $stmts
    }
}

//@ counted
for (long $at = $from, ${at}_end = $to; $at < ${at}_end; ${at}++) {
    $stmts
}

//@ both_ends
for (long $at = $from, ${at}_end = $to; $at < ${at}_end; $at = lr_next_end($at, ${at}_end)) {
    $stmts
}

//@ as_it_is
for (;;) {
    $tested
    if (!$condition)
        break;
    $stmts
}

//# The loops between the innermost and the outermost share one counter.
//@ middle
${each}(1, bfca_middle, bfca_range.end[1]) {
    long bfca_rest = bfca_middle;
    $stmts
}

//@ middle_counter
const long $at = bfca_rest % $trips;
bfca_rest /= $trips;

//@ touch
lr_touch(bfca_found, $array, $row, $address, $bytes, $mode);

//@ address
&$lvalue

//@ size
sizeof $lvalue

//@ widen
lr_widen(bfca_found, $trips);

//@ slice_function
static void $name($parameters)
{
    $stmts
}

//@ kernel_function
LR_KERNEL void ${name}(struct ${name}_values bfca_values, lr_range bfca_range, $memories)
{
    $stmts
}

//@ keep_sum
bfca_own.$sum = $sum;

//@ keep_sums
struct ${name}_sums bfca_own;
$stmts
LR_KEEP_SUMS(struct ${name}_sums, ${name}_merged, bfca_own);

//@ reduction
bfca_all.$sum = bfca_all.$sum $operator bfca_part.$sum;

//@ extremum
if (bfca_part.$sum $operator bfca_all.$sum)
    bfca_all.$sum = bfca_part.$sum;

//# Of two equal values, the one from the earlier iteration wins, or the one from the later.
//@ ordered_extremum
if (bfca_part.$when >= 0 && ($part_wins
        || (bfca_part.$sum == bfca_all.$sum && bfca_part.$when $sooner bfca_all.$when))) {
    $stmts
}

//@ wins
$new $operator $old

//@ wins_over_nan
($new $operator $old || $old != $old)

//@ member
$of.$sum

//@ take_sum
bfca_all.$sum = bfca_part.$sum;

//@ no_iteration
-1

//@ iteration
($outer * $trips + $at)

//@ noting
($when = $iteration, $assignment)

//# An iteration starts afresh, so that it shows even where it only repeats the best value.
//@ afresh
const $type $before = $sum;
$sum = $start;
$body
if ($iteration_wins)
    $when = $iteration;
else
    $sum = $before;

//@ merged
LR_FUNCTION struct ${name}_sums ${name}_merged(struct ${name}_sums bfca_all, const struct ${name}_sums bfca_part)
{
    $stmts
    return bfca_all;
}

//@ combine
static void ${name}_combine(void *bfca_into, const void *bfca_from)
{
    *(struct ${name}_sums *)bfca_into = ${name}_merged(*(struct ${name}_sums *)bfca_into, *(const struct ${name}_sums *)bfca_from);
}

//@ tally
LR_TALLY($kind, $type, $array, ((LR_GLOBAL char *)&$lvalue - (LR_GLOBAL char *)$array) / $bytes, $sign($type)($value))

//@ histogram
{$bytes, $is_floating, $length}

//@ histograms
(const lr_histogram[]){$each}

//@ infinite
LR_INFINITE($type)

//@ not_a_number
LR_NAN()

//# For a variable that a callee in another file uses, and that the launch cannot name.
//@ getter
/* bfca: gives a kernel in another file what its callee reads here. */
$type $name(void);
$type $name(void) { return $value; }

//@ declare_getter
extern $type $name(void) __attribute__((__weak__));

//@ has_getter
$name

//@ call_getter
$name()

//@ any_address
(void *)(__UINTPTR_TYPE__)$pointer

//@ kernel
/* bfca: the loop at $place as a kernel. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wparentheses"
LR_SOURCE(${name}_source,
    $source
)

static void ${name}_on_host(const void *bfca_given, const lr_range *bfca_range, char *const *bfca_arrays, char *bfca_sums)
{
    $name(*(const struct ${name}_values *)bfca_given, *bfca_range, $arguments);
}

$slices
/* bfca: the memory that a chunk of its iterations touches. */
static void ${name}_footprint(lr_footprint *bfca_found, const void *bfca_given, char *const *bfca_arrays, long bfca_first, long bfca_end)
{
    const struct ${name}_values bfca_values = *(const struct ${name}_values *)bfca_given;
    $footprint
}
$combine
#pragma GCC diagnostic pop

static lr_kernel ${name}_kernel = {
    $nest, "$name", ${name}_source, $arrays, $chunk_axis, $lanes, $flags,
    sizeof(struct ${name}_values), $sums_bytes, ${name}_on_host, ${name}_footprint, $combiner, 0, $histograms
};
__attribute__((constructor(101))) static void ${name}_register(void) { lr_register(&${name}_kernel); }

//@ sums_bytes
sizeof(struct ${name}_sums)

//@ combiner
${name}_combine

//# For a program that has some of the runtime's names, which the code here then spells otherwise.
//@ linked_as
extern __typeof__($own) $own __asm__("$name");

//@ alias
"#define $own $name\n"

//@ source_with_aliases
#undef $macro
#define $macro(name, ...) static const char name[] = $aliases #__VA_ARGS__; __VA_ARGS__

//@ given_bytes
(long)($count) * sizeof *$array

//@ declare_sums
struct ${name}_sums bfca_sums;

//@ sum_field
bfca_sums.$sum

//@ sums_address
&bfca_sums

//@ same_layout
(sizeof *$pointer == $bytes)

//@ is_on
(lr_rounds_as_devices() && lr_is_on() && $trips > 0)

//@ set_value
bfca_values.$name = $value;

//@ set_array
bfca_arrays[$number] = (char *)$value;

//@ set_trips
bfca_trips[$axis] *= $trips;

//@ require
$passed = $passed && $test;

//@ call_launch
lr_launch(&${name}_kernel, &bfca_values, bfca_arrays, bfca_trips, $sums);

//@ launch
struct ${name}_values bfca_values = {0};
char *bfca_arrays[LR_MOST_ARRAYS];
long bfca_trips[3] = {1, 1, 1};
$stmts

//@ finish
lr_finish();

//@ finish_unless_fused
LR_FUSES ? (void)0 : lr_finish();

//@ keep
lr_keep($keeps)

//@ keep_unless_fused
(LR_FUSES ? 0 : lr_keep($keeps))

//@ discarded
(void)$call;

//@ may_keep
bfca_keeps = $tests;

//@ keeping
{
    int bfca_keeps = 0;
    $tests
    const int bfca_kept = $start;
    $nest
    $end
}
