//# The pieces of a dry run. What they call is in omplizer's template of this name.

//# A slice keeps the variables that only the data needed.
//@ file
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-but-set-parameter"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wimplicit-fallthrough"
$definitions
#pragma GCC diagnostic pop

//@ entry
/* bfca: whether a dry run shows that the iterations of a loop in $function keep apart. */
__attribute__((__unused__))
static int $name($parameters)
{
    struct bfca_dry bfca_run[1];
    const int bfca_depth = 0;
    bfca_run->trips = bfca_trips, bfca_run->failed = bfca_run->count = 0, bfca_run->owned = 0;
    $body
    return bfca_dry_passes(bfca_run);
}

//@ test
$name($arguments)

//@ head
static $declarator($parameters)

//@ state
struct bfca_dry *bfca_run, int bfca_depth

//@ pointer_type
struct bfca_dry_pointer

//@ prototype
$head;

//# Its frames may be larger than the original's, so it goes less deep than any stack allows.
//@ function
/* bfca: where $function would read and write. */
$head
{
    $locals
    bfca_run->failed |= bfca_depth > 200;
    if (bfca_run->failed)
        $leave
    $body
}

//@ deeper
bfca_run, bfca_depth + 1

//@ call
$name($arguments)

//@ return
return;

//@ return_value
return $value;

//@ for
for (; !bfca_run->failed && $condition; $step) {
    $body
}

//@ while
while (!bfca_run->failed && $condition) {
    $body
}

//@ do
do {
    $body
} while (!bfca_run->failed && $condition);

//@ switch
switch ($selector) {
    $body
}

//@ case
case $value:;

//@ default
default:;

//@ give_up
(bfca_run->failed = 1)

//@ give_up_if_null
(bfca_run->failed |= !$pointer.at)

//@ read
bfca_dry_read($pointer, $size)

//@ write
bfca_dry_write($pointer, $size)

//@ load
bfca_dry_load(bfca_run, $pointer, $size)

//# The rest have no effect that matters if their value does not.

//@ null
bfca_dry_null()

//@ moved
bfca_dry_at($pointer, $count, $size)

//@ own
bfca_dry_own(bfca_run, $size)

//@ shared
bfca_dry_shared(bfca_run, $address, $step)

//@ variable
bfca_run->variables[$number]

//@ distance
bfca_dry_distance(bfca_run, $to, $from, $needed)

//# After a failure, loads give zeros. C may evaluate the operand before or after it looks for one.
//@ divisor
__extension__ ({ $type bfca_divisor = $value; bfca_run->failed ? 1 : bfca_divisor; })
