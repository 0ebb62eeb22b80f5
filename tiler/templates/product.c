//# A matrix product. A slab of terms of both sides is packed into panels, zero where the nest has no point. A block of
//# `height` rows and two vectors of columns stays in registers while up to 256 terms are added, in order.
//# Terms that only some of the block's elements have are added one element at a time.

//@ product
{
    typedef $type $vector __attribute__((__vector_size__($vector_bytes), __aligned__(sizeof($type)), __may_alias__));
    enum { $lanes = $vector_bytes / sizeof($type), $width = 2 * $lanes, $height = $least_height * ($vector_bytes == 64 ? 2 : 1) };
    const int $first_row = $row_low, $first_column = $column_low, $first_term = $term_low, $last_term = $term_high;
    const int $row_panels = ($row_high - $first_row + $height) / $height;
    const int $column_panels = ($column_high - $first_column + $width) / $width;
    const long $terms = $slab_terms;
    $type *const $rights = ($type *)(((unsigned long)$pool + 63) & ~63UL);
    $type *const $lefts = $rights + $max($column_panels, 0) * $terms * $right_count * $width;
    #pragma $region
    for (int $slab = $first_term; $slab <= $last_term; $slab += (int)$terms) {
        const int $slab_end = $min($slab + (int)$terms - 1, $last_term);
        #pragma omp for collapse(2) schedule(static) nowait
        for (int $start = $slab; $start <= $slab_end; $start += $left_run)
            for (int $panel = 0; $panel < $row_panels; $panel++)
                for (int $k = $start; $k <= $min($start + $left_run - 1, $slab_end); $k++) {
                    const int $top = $first_row + $panel * $height, $bottom = $top + $height - 1;
                    $type *__restrict $left = $lefts + ($panel * $terms + $k - $slab) * $left_count * $height;
                    $pack_left
                }
        #pragma omp for collapse(2) schedule(static)
        for (int $start = $slab; $start <= $slab_end; $start += $right_run)
            for (int $panel = 0; $panel < $column_panels; $panel++)
                for (int $k = $start; $k <= $min($start + $right_run - 1, $slab_end); $k++) {
                    const int $side = $first_column + $panel * $width, $far = $side + $width - 1;
                    $type *__restrict $right = $rights + ($panel * $terms + $k - $slab) * $right_count * $width;
                    $pack_right
                }
        #pragma omp for collapse(2) schedule(dynamic)
        for (int $group = 0; $group < $row_panels; $group += 96 / $height)
            for (int $strip = 0; $strip < $column_panels; $strip += 16)
                for (int $start = $slab; $start <= $slab_end; $start += 256)
                    for (int $across = $strip; $across < $min($strip + 16, $column_panels); $across++)
                        for (int $down = $group; $down < $min($group + 96 / $height, $row_panels); $down++) {
                            const int $top = $first_row + $down * $height, $bottom = $top + $height - 1;
                            const int $side = $first_column + $across * $width, $far = $side + $width - 1;
                            const int $some_from = $max($start, $some_low), $some_to = $min($min($start + 255, $slab_end), $some_high);
                            const int $all_from = $min($max($some_from, $all_low), $some_to + 1);
                            const int $all_to = $max($min($some_to, $all_high), $all_from - 1);
                            const int $is_whole = $all_inside;
                            $type $block[$height][$width];
                            if ($some_from > $some_to || !$some_inside)
                                continue;
                            $prefetch
                            $load
                            $before
                            {
                                const $type *$left = $lefts + ($down * $terms + $all_from - $slab) * $left_count * $height;
                                const $type *$right = $rights + ($across * $terms + $all_from - $slab) * $right_count * $width;
                                $vector $sums[$height][2];
                                #pragma GCC unroll 24
                                for (int $r = 0; $r < 2 * $height; $r++) {
                                    $vector $loaded = *($vector *)&$block[$r / 2][$r % 2 * $lanes];
                                    $in_register($loaded);
                                    $sums[$r / 2][$r % 2] = $loaded;
                                }
                                for (int $k = $all_from; $k <= $all_to; $k++, $left += $left_count * $height, $right += $right_count * $width) {
                                    #pragma GCC unroll 12
                                    for (int $r = 0; $r < $height; $r++) {
                                        $updates
                                    }
                                }
                                #pragma GCC unroll 24
                                for (int $r = 0; $r < 2 * $height; $r++)
                                    *($vector *)&$block[$r / 2][$r % 2 * $lanes] = $sums[$r / 2][$r % 2];
                            }
                            $after
                            $store
                        }
    }
}

//@ pack
if ($is_whole) {
    #pragma omp simd
    for (int $at = 0; $at < $length; $at++) {
        const int $index = $first + $at;
        $indices
        $values
    }
} else {
    for (int $at = 0; $at < $length; $at++) {
        const int $index = $first + $at;
        if ($inside) {
            $indices
            $values
        } else {
            $zeros
        }
    }
}

//@ prefetch
{
    const int $is_lowest = $down + 1 == $group + 96 / $height;
    const int $next_top = $is_lowest ? $first_row + $group * $height : $bottom + 1, $next_bottom = $next_top + $height - 1;
    const int $next_side = $is_lowest ? $far + 1 : $side, $next_far = $next_side + $width - 1;
    if ($is_next_whole)
        for (int $r = 0; $r < $height; $r++)
            for (int $c = 0; $c <= $width; $c += $lanes) {
                const int $i = $next_top + $r, $j = $next_side + $min($c, $width - 1);
                $indices
                __builtin_prefetch(&$element, 1, 2);
            }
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
        #pragma omp simd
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
    const $type *$left = $lefts + ($down * $terms + $k - $slab) * $left_count * $height;
    const $type *$right = $rights + ($across * $terms + $k - $slab) * $right_count * $width;
    for (int $r = 0; $r < $height; $r++)
        for (int $c = 0; $c < $width; $c++) {
            const int $i = $top + $r, $j = $side + $c;
            (void)$i, (void)$j;
            if ($inside)
                $update;
        }
}
