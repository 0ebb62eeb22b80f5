//# What a recursion gets at the end of its file. `rewrite`'s tasks.c has the runtime.

//@ state
/* bfca: what each task of $function has a copy of. */
struct $name {
    $members
};

//@ call_record
/* bfca: one call of $function. */
struct $name {
    struct bfca_task bfca_task;
    $members
};

//@ prototype
static $declarator __attribute__((__unused__));

//@ copied_function
/* bfca: $purpose */
static $declarator
$body

//@ run_function
/* bfca: makes a call of $function that has been spawned, or adds up what it has counted. */
static void $name(struct bfca_task *bfca_self, int bfca_how)
{
    struct $record *bfca_call = (struct $record *)bfca_self;
    if (bfca_how == BFCA_TASK_MERGE) {
        $merges
        return;
    }
    $call
}

//@ split_or_plain
if (bfca_how == BFCA_TASK_SPLIT)
    $split
else
    $plain

//@ spawn_function
/* bfca: starts a call of $function, once those before it that touch the same memory are done. */
static $declarator
{
    struct $record *bfca_call = bfca_task_new(bfca_self, sizeof *bfca_call, $run);
    $filling
    bfca_task_start(&bfca_call->bfca_task);
    return bfca_call;
}

//@ alone_function
/* bfca: makes a call of $function that has no siblings. */
static $declarator
{
    struct $record *bfca_call __attribute__((__unused__)) = $spawn;
    bfca_task_join(bfca_self);
    $result
}

//@ call
$function($arguments)

//# More callers would have the compiler split and clone the user's function, which has made it a fifth slower.
//@ unseen
(*(__typeof__($function) *volatile[]){$function})

//@ align
#ifndef __clang__
/* bfca: the speed of $function would otherwise depend on how far the new code moves it. */
__typeof__($function) $function __attribute__((__aligned__(64)));
#endif

//@ statement
$value;

//@ return
return $value;

//@ leave
return;

//@ nothing
((void)0)

//@ member
$record->$member

//@ claim
bfca_task_claim(&bfca_call->bfca_task, $arguments);

//@ size_of
sizeof($value)

//@ copy_bytes
__builtin_memcpy((void *)&$to, $from, sizeof $to);

//@ lend
bfca_task_copy(&bfca_self->owned, (void *)&$variable, sizeof $variable, 0)

//@ copy
bfca_task_copy(&bfca_call->bfca_task.copies, (void *)$from, $used, $size)

//@ clear
__builtin_memset($start, 0, $bytes);

//@ merge
{
    $type *bfca_total = ($type *)$total, *bfca_parts = ($type *)$part;
    __SIZE_TYPE__ bfca_left = $bytes / sizeof($type);
    for (; bfca_left; bfca_left--, bfca_total++) {
        $type bfca_part = *bfca_parts++;
        *bfca_total = $combined;
    }
}

//@ add
($type)((unsigned long long)*bfca_total + (unsigned long long)bfca_part)

//@ xor
*bfca_total ^ bfca_part

//@ or
*bfca_total | bfca_part

//@ and
*bfca_total & bfca_part

//@ min
bfca_part < *bfca_total ? bfca_part : *bfca_total

//@ max
bfca_part > *bfca_total ? bfca_part : *bfca_total

//@ begin
bfca_task_begin(bfca_self);

//@ join
bfca_task_join(bfca_self);

//@ catch_up
if (bfca_task_is_full(bfca_self)) {
    bfca_task_join(bfca_self);
    $tails
    bfca_task_go_on(bfca_self);
}

//@ is_plain
bfca_task_is_plain(bfca_self)

//@ skips
bfca_task_skips(bfca_self)

//@ batch
struct $name {
    struct bfca_task_note bfca_note;
    $members
} *$name = 0;

//@ defer
$name = bfca_task_defer(bfca_self, $site, sizeof *$name);

//@ tails
{
    struct bfca_task_note *bfca_note;
    while ((bfca_note = bfca_task_next(bfca_self, $last))) {
        $sites
    }
}

//@ tail
if (bfca_note->site == $site) {
    $name = (struct $name *)bfca_note;
    $stmts
}

//@ awaited
(bfca_task_await(), $call)

//@ visit
if (!bfca_task_visit(bfca_seen, $node))
    return;

//@ is_tree_function
/* bfca: whether $function would come to no node twice. */
static int $name($parameters)
{
    struct bfca_task_seen bfca_seen = {0, 0, 0, 0};
    $walk($arguments);
    __builtin_free(bfca_seen.nodes);
    return !bfca_seen.has_failed;
}

//@ start_function
/* bfca: whether there are threads for $function, and they are ready. */
static int $may_start(void)
{
    return $test;
}

static __thread struct bfca_task_credit $credit;

/* bfca: makes an outermost call of $function with tasks. */
static __attribute__((__noinline__)) $declarator
{
    struct bfca_task bfca_root, *bfca_self = &bfca_root;
    struct bfca_task_team bfca_team;
    $before
    bfca_task_enter(bfca_self, &bfca_team, &$credit, $may_start, $is_eager, $is_ordered);
    $call
    $after
    bfca_task_leave(bfca_self, &$credit);
    $result
}

//@ is_first
$credit.last_seconds == 0

//# A parameter may hide the name of the type.
//@ keep_result
__typeof__($value) bfca_result = $value;

//@ own_state
struct $name bfca_own, *bfca_state = &bfca_own;

//@ catch_faults
struct bfca_task_action bfca_handlers[4];
bfca_task_handle_faults(bfca_handlers, 1);

//@ release_faults
bfca_task_handle_faults(bfca_handlers, 0);

//@ spare_stack
bfca_task_spare_stack();

//@ entry_function
/* bfca: stands for $function in the calls from outside. */
$declarator
{
    $claim
}

//@ declare_entry
/* bfca: runs $function with tasks. */
$declarator;
