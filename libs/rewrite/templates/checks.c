//# Run-time checks.

//@ apart
$apart($first, $first_start, $first_end, $second, $second_start, $second_end)

//@ coincide
((const void *)$first == (const void *)$second)

//@ repeat
for ($counter = 0; $counter < $trips; $counter++)
    $body

//@ when
if ($test)
    $body

//@ touch
$function(&$list, $base, $start, $end, $iteration);

//@ widen
$function($hull, $base, $start, $end);

//@ distinct
if ($passed) {
    struct $inspection $list = {0, 0, 0, 0, 0, 0, 0, 0};
    long $counters;
    $writes
    $seal(&$list);
    $reads
    $passed = $finish(&$list);
}

//@ hulls_apart
if ($passed) {
    unsigned long $first[2] = {~0UL, 0}, $second[2] = {~0UL, 0};
    long $counters;
    $walks
    $passed = $first[1] <= $second[0] || $second[1] <= $first[0];
}

//@ interleaved
$interleaved($first, $first_start, $first_end, $second, $second_start, $second_end, $stride)

//@ never
if ($passed) {
    long $counter;
    for ($counter = 0; $passed && $counter < $trips; $counter++)
        if ($test)
            $passed = 0;
}
