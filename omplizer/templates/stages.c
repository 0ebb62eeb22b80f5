//# The shape of a staged loop. The functions that it calls are those of `rewrite::stages`.

//@ site
/* bfca: the state of the staged loop in the next function. */
static __attribute__((__unused__)) struct bfca_stage $stage = { .bfca_site = $id, .bfca_tail = $tail, .bfca_buffers = $buffers, .bfca_reads = $reads };

//@ frame
struct $frame_type { /* what the head hands to one iteration */
    $members
};

//@ shared
void *$name[] = { $addresses };

//@ address
(void *)&$name

//@ begin
bfca_stage_begin(&$stage, $shared, $bytes)

//@ bytes
sizeof(struct $frame_type)

//@ end
$exit = bfca_stage_end(&$stage);

//@ region
{
    struct bfca_stage_worker *const $self = bfca_stage_join(&$stage);
    struct $frame_type *$frame;
    int $work;
    $locals
    $protection
    while (($work = bfca_stage_next($self)) != 0) {
        if ($work == BFCA_STAGE_HEAD) /* in order, and ahead of the rest */
            for (; ($frame = bfca_stage_frame($self)) != 0; $steps) {
                $head
            }
        else
            for (; ($frame = bfca_stage_frame($self)) != 0; bfca_stage_step($self)) {
                $middle
            }
        $after_head
    }
    $ends
}

//@ publish
bfca_stage_publish($self)

//@ discard
(void)($value)

//@ finish_unless
if (!($condition) && bfca_stage_finish($self, 1))
    break;

//@ go_on_if
(void)(($condition) || bfca_stage_finish($self, 1))

//@ member
$frame->$member

//@ copy
__builtin_memcpy(&$to, &$from, sizeof $to);

//@ own_allocation
$pointer = bfca_stage_clone($pointer);

//@ free_allocation
__builtin_free($pointer);

//@ copy_buffer
bfca_stage_copy($self, &$frame->$buffer, $slot);

//@ copy_buffer_behind
bfca_stage_copy($self, &$frame->$buffer, $is_there ? $slot : 0);

//@ move_to_buffer
bfca_stage_move_to(&$slot, sizeof $slot, &$frame->$buffer, $end);

//@ note_origin
$frame->$member = &$name;

//@ move_to_variable
bfca_stage_move(&$slot, sizeof $slot, $frame->$member, sizeof $name + $end, &$name);

//@ skip_unless_reached
if ($frame->$member <= $point)
    continue;

//@ is_in_use
bfca_stage_is_in_use($self, $name)

//@ take_errno
bfca_stage_take_errno()

//@ give_errno
if ($value != BFCA_STAGE_UNSET)
    *bfca_stage_errno() = $value;

//@ tell
bfca_stage_tell($self)

//@ pass
bfca_stage_pass($self, $value);

//@ wait
bfca_turn_wait(); /* from here on, in order */

//@ after_wait
(bfca_turn_wait(), $value)

//@ wait_if
if ($value)
    bfca_turn_wait();

//@ own_variable
$declarator __attribute__((__unused__));

//@ use
(void)$name;

//@ zeroed
$declarator = {0};

//@ head_exit
{
    $first
    bfca_stage_finish($self, $code);
    goto $label;
}

//@ middle_exit
{
    bfca_turn_wait();
    $first
    $work = $code;
    goto $label;
}

//@ statement
$expr;

//@ label
$label:;

//@ leave
continue;
$label:
$copies
bfca_stage_stop($self, $work);
$rewind
break;

//@ rewind
bfca_stage_rewind();

//@ watch
bfca_stage_watch(&$stage, $stream);

//@ speculate
bfca_stage_speculate(&$stage);

//@ mark
(void)bfca_stage_setjmp(bfca_stage_mark($self)); /* an iteration that is not wanted comes back here */

//@ spare_stack
bfca_turn_spare_stack();

//@ return
return $value;

//@ done
/* The stages have run all of it. */

//@ standard_stream
bfca_stage_$name

//@ descriptor
bfca_stage_descriptor($stream)

//@ can_read
bfca_stage_can_read($input, $needs_file)

//@ differ
bfca_stage_differ($input, $output)

//@ all_differ
bfca_stage_all_differ()

//# A file that is put back as it was lacks its mark, and the original loop runs.

//@ declare_mark
extern const int $name __attribute__((__weak__));

//@ define_mark
__attribute__((__weak__, __visibility__("default"))) const int $name = 1;

//@ has_mark
bfca_stage_is_linked(&$name)

//# Draws.

//@ draws
$type bfca_queue[];

//@ count_draws
($count = $value) > 0

//@ bytes_with_draws
(sizeof(struct $frame_type) + (__SIZE_TYPE__)$count * sizeof($type) + 63) / 64 * 64

//@ draw_ahead
for (long bfca_at = 0; bfca_at < $count; bfca_at++)
    $frame->bfca_queue[bfca_at] = $generator($arguments);

//@ start_draws
((struct bfca_stage_pen *)$self)->bfca_draws = (const char *)$frame->bfca_queue;

//@ draw_function
/* bfca: for a staged loop, the next of the numbers that its head has drawn. */
static __inline__ __attribute__((__unused__)) $type $name($parameters)
{
    return bfca_stage_has_drawn($id) ? *(const $type *)bfca_stage_draw(sizeof($type)) : $generator($arguments);
}

//# Records.

//@ record_type
struct __attribute__((__packed__)) $record_type {
    $members
};

//@ put
{ /* for the tail to do in order */
    $values
    $errno
    struct $record_type *const bfca_record = (void *)$pen->bfca_at;
    $stores
    bfca_stage_put($pen, bfca_record + 1);
}

//@ pen
((struct bfca_stage_pen *)$self)

//@ errno
*bfca_stage_errno() != BFCA_STAGE_UNSET

//@ records
bfca_stage_records($id)

//@ keep_string
bfca_stage_string($pen, $value)

//@ keep_bytes
$pen->bfca_keep($pen, $value, $size)

//@ size
(__SIZE_TYPE__)($value)

//@ pointed_to
(*$pointer)

//@ replay
{
    const struct $record_type bfca_read = *(struct $record_type *)(void *)bfca_at, *const bfca_record = &bfca_read;
    $variables
    $statements
    bfca_at += sizeof *bfca_record;
}

//@ case
case $kind:
    $replay
    break;

//@ case_of_callees
default:
    bfca_at = bfca_stage_call(bfca_at);

//@ switch
switch (*(unsigned char *)bfca_at) {
$cases
}

//@ tail_function
/* bfca: does, in order, what the iterations of the staged loop in the next function have recorded. */
static __attribute__((__unused__)) void $tail(void **bfca_shared __attribute__((__unused__)), char *bfca_at, char *bfca_end)
{
    $variables
    while (bfca_at < bfca_end) $replay
    $results
}

//@ shared_variable
bfca_shared[$number]

//@ held_variable
*($type)bfca_shared[$number]

//@ callee_function
/* bfca: does what the next function has recorded for a staged loop. */
static char *$tail(char *bfca_at)
{
    $replay
    return bfca_at;
}

//@ replay_member
char *(*bfca_replay)(char *);

//# Sums in registers. An empty one stands for a variable of its own.

//@ register
$type bfca_sum_$number = 0, bfca_nowhere_$number, *bfca_place_$number = &bfca_nowhere_$number;

//@ store_register
*bfca_place_$number = bfca_sum_$number;

//@ evict
if (__builtin_expect($address == bfca_place_$number, 0))
    *bfca_place_$number = bfca_sum_$number, bfca_place_$number = &bfca_nowhere_$number;

//@ load_register
if (__builtin_expect($address != bfca_place_$number, 0)) {
    *bfca_place_$number = bfca_sum_$number;
    $evictions
    bfca_place_$number = $address;
    bfca_sum_$number = *bfca_place_$number;
}
