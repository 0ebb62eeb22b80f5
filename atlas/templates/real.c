//# The loop as the calling thread runs it.

//@ loop
{
    $initial
    static atlas_site $site = ATLAS_SITE($place, $number, $mechanisms);
    atlas_loop $loop __attribute__((__cleanup__(atlas_cleanup)));
    long $left = $trips;
    $copies
    void *const $environment[] = { $addresses };
    atlas_begin(&$loop, &$site, $left, $environment);
    do {
        $publish
        $left = atlas_next(&$loop, $is_as_predicted);
        $collect
        if ($loop.atlas_moved) {
            $advance
        }
        $resume
        $run
    } while ($left == 0);
    atlas_end(&$loop, $left);
}

//@ mechanism
{ $chunk, $kind, $cells }

//@ no_mechanism
{ 0, 0, 0 }

//@ uncounted
ATLAS_UNCOUNTED

//@ address
(void *)&$variable

//@ run
for (; $left > 0 && $condition; $left--, $step)
    $body

//@ run_do
for (; $left > 0; $left = $condition ? $left - 1 : -$left)
    $body

//@ nothing
(void)0

//@ copy
__typeof__($variable) $name = $variable;

//@ test
long $name = !!($test);

//@ step
long $name = $left > 0 ? $step : 0;

//@ length
long $name = sizeof($array) / (sizeof($array[0]) ?: 1);

//@ go_to
if ($loop.atlas_resume == $resume)
    goto $label;

//@ resume
if (0) {
$label:;
    $takes
}

//@ take
ATLAS_TAKE(&$loop, $variable);

//@ take_bytes
ATLAS_TAKE_BYTES(&$loop, $variable);

//@ leave
(atlas_leave(), $call)
