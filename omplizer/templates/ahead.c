//# The shape of a speculative loop whose head runs a batch ahead. What is not here is as in `stages.c`.

//@ batches
{
    struct $frame_type *const $frames = bfca_stage_frames(sizeof *$frames);
    struct bfca_stage_batch $stage __attribute__((__unused__));
    long $count;
    $open
    while ($frames && !$exit) {
        $clear_errno
        for ($count = 0; !$exit && $count < bfca_stage_room(sizeof *$frames); $steps) { /* in order, and ahead of the rest */
            struct $frame_type *const $frame __attribute__((__unused__)) = $frames + $count;
            $head
        }
        $after_head
        $keep_errno
        $middles
        $last_errno
    }
    $close
    bfca_stage_free_frames($frames);
}

//@ open
bfca_stage_open(&$stage, $stream);

//@ close
bfca_stage_close(&$stage, $exit < 0);

//@ publish
$count++

//@ finish_unless
if (!($condition)) {
    $exit = 1;
    break;
}

//@ go_on_if
(void)($exit = !($condition))

//@ head_exit
{
    $first
    $exit = $code;
    goto $label;
}

//@ first_middle
long $work = 0;

//@ has_middle
$work < $count

//@ next_middle
$work++

//@ own_frame
const struct $frame_type *const $frame __attribute__((__unused__)) = $frames + $work;

//@ middle_exit
{
    $first
    $exit = $code;
    goto $label;
}

//@ leave
continue;
$label:
$copies
break;

//@ tell
bfca_stage_position($stage.bfca_stream)

//@ pass
$stage.bfca_position = $value;

//@ clear_errno
$stage.bfca_error = bfca_stage_take_errno();

//@ keep_errno
$stage.bfca_head_error = bfca_stage_take_errno();
*bfca_stage_errno() = $stage.bfca_error;

//@ last_errno
if ($exit >= 0 && $stage.bfca_head_error != BFCA_STAGE_UNSET)
    *bfca_stage_errno() = $stage.bfca_head_error;

//@ done
/* The batches have run all of it. */
