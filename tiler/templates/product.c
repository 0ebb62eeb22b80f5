//# A matrix product. Both sides are packed into panels, zero where the nest has no point. A block of
//# `height` rows and two vectors of columns stays in registers while up to 256 terms are added, in order.
//# Terms that only some of the block's elements have are added one element at a time.

//@ product
{
    typedef $type $vector __attribute__((__vector_size__($vector_bytes), __aligned__(sizeof($type)), __may_alias__));
    enum { $lanes = $vector_bytes / sizeof($type), $width = 2 * $lanes };
    const int $row_panels = ($rows + $height - 1) / $height, $column_panels = ($columns + $width - 1) / $width;
    const long $terms = $term_count;
    $type *const $rights = ($type *)(((unsigned long)$pool + 63) & ~63UL);
    $type *const $lefts = $rights + $column_panels * $terms * $right_count * $width;
    #pragma $region
    {
        #pragma omp for schedule(static) nowait
        for (int $panel = 0; $panel < $row_panels; $panel++)
            for (int $term = 0; $term < $terms; $term++)
                for (int $r = 0; $r < $height; $r++) {
                    const int $i = $first_row + $panel * $height + $r, $k = $first_term + $term;
                    $type *$left = $lefts + ($panel * $terms + $term) * $left_count * $height;
                    $pack_left
                }
        #pragma omp for schedule(static)
        for (int $panel = 0; $panel < $column_panels; $panel++)
            for (int $term = 0; $term < $terms; $term++)
                for (int $c = 0; $c < $width; $c++) {
                    const int $j = $first_column + $panel * $width + $c, $k = $first_term + $term;
                    $type *$right = $rights + ($panel * $terms + $term) * $right_count * $width;
                    $pack_right
                }
        #pragma omp for schedule(dynamic)
        for (int $group = 0; $group < $row_panels; $group += 12)
            for (int $start = $first_term; $start < $first_term + $terms; $start += 256)
                for (int $across = 0; $across < $column_panels; $across++)
                    for (int $down = $group; $down < $min($group + 12, $row_panels); $down++) {
                        const int $top = $first_row + $down * $height, $bottom = $top + $height - 1;
                        const int $side = $first_column + $across * $width, $far = $side + $width - 1;
                        const int $some_from = $max($start, $some_low), $some_to = $min($start + 255, $some_high);
                        const int $all_from = $min($max($some_from, $all_low), $some_to + 1);
                        const int $all_to = $max($min($some_to, $all_high), $all_from - 1);
                        const int $is_whole = $all_inside;
                        $type $block[$height][$width];
                        if ($some_from > $some_to || !$some_inside)
                            continue;
                        $load
                        $before
                        {
                            const $type *$left = $lefts + ($down * $terms + $all_from - $first_term) * $left_count * $height;
                            const $type *$right = $rights + ($across * $terms + $all_from - $first_term) * $right_count * $width;
                            $vector $sums[$height][2];
                            #pragma GCC unroll 16
                            for (int $r = 0; $r < 2 * $height; $r++)
                                $sums[$r / 2][$r % 2] = *($vector *)&$block[$r / 2][$r % 2 * $lanes];
                            for (int $k = $all_from; $k <= $all_to; $k++, $left += $left_count * $height, $right += $right_count * $width) {
                                #pragma GCC unroll 8
                                for (int $r = 0; $r < $height; $r++) {
                                    $updates
                                }
                            }
                            #pragma GCC unroll 16
                            for (int $r = 0; $r < 2 * $height; $r++)
                                *($vector *)&$block[$r / 2][$r % 2 * $lanes] = $sums[$r / 2][$r % 2];
                        }
                        $after
                        $store
                    }
    }
}

//@ pack
if ($inside) {
    $indices
    $values
} else {
    $zeros
}

//@ left
$left[$number * $height + $r]

//@ right
$right[$number * $width + $c]

//@ right_vector
*(const $vector *)&$right[$number * $width + $half * $lanes]

//@ sum
$sums[$r][$half]

//@ held
$block[$r][$c]

//@ move
if ($is_whole) {
    for (int $r = 0; $r < $height; $r++)
        for (int $c = 0; $c < $width; $c++) {
            const int $i = $top + $r, $j = $side + $c;
            $indices
            $move
        }
} else {
    for (int $r = 0; $r < $height; $r++)
        for (int $c = 0; $c < $width; $c++) {
            const int $i = $top + $r, $j = $side + $c;
            if ($inside) {
                $indices
                $move
            } else
                $block[$r][$c] = 0;
        }
}

//@ edge
for (int $k = $from; $k <= $to; $k++) {
    const $type *$left = $lefts + ($down * $terms + $k - $first_term) * $left_count * $height;
    const $type *$right = $rights + ($across * $terms + $k - $first_term) * $right_count * $width;
    for (int $r = 0; $r < $height; $r++)
        for (int $c = 0; $c < $width; $c++) {
            const int $i = $top + $r, $j = $side + $c;
            (void)$i, (void)$j;
            if ($inside)
                $update;
        }
}
