//# The code that runs speculatively. Arguments of macros are in parentheses, as they may hold commas.

//@ stop
atlas_stop($attempt)

//@ stop_unless
if (!$condition)
    atlas_stop($attempt);

//@ check_depth
atlas_check_depth($attempt);

//@ shared
atlas_shared($load, $store)

//@ own_or
atlas_own_or($own, $way)

//@ scratch
atlas_scratch(&$variable, $first, $count)

//@ get
ATLAS_GET($attempt, $way, ($lvalue))

//@ put
ATLAS_PUT($attempt, $way, ($lvalue), ($value))

//@ change
ATLAS_CHANGE($attempt, $way, ($lvalue), ($change))

//@ accumulate
ATLAS_ACCUMULATE($attempt, $apply, ($lvalue), $type, ($value))

//@ apply
static void $name(void *atlas_p, atlas_word atlas_v)
{
    $value_type atlas_it;
    __builtin_memcpy(&atlas_it, &atlas_v, sizeof atlas_it);
    *($type *)atlas_p ${operator}= atlas_it;
}

//@ within
ATLAS_WITHIN($attempt, $variable, ($lvalue))

//@ owned
ATLAS_OWNED($attempt, $own, ($pointer))

//@ pin
ATLAS_PIN(($value))

//@ own
const atlas_own $name = { &$variable, sizeof $variable, $outer };

//@ own_address
&$name

//@ room
unsigned long $name = $bytes;

//@ length
atlas_length($attempt, &$room, $length)

//@ copy
atlas_copy($attempt, $into, $out_of, $to, $from, $size)

//@ fill
atlas_fill($attempt, $way, $to, $byte, $size)

//@ indirect
__extension__({
    __auto_type atlas_f = ($pointer);
    void *atlas_clone = 0;
    $lookups
    if (!atlas_clone)
        atlas_stop($attempt);
    $call;
})

//@ lookup
if (!atlas_clone)
    atlas_clone = $finder((void *)atlas_f);

//@ either_call
(atlas_clone == (void *)atlas_f ? $direct : $cloned)

//@ finder_declaration
void *$name(void *) __attribute__((__weak__, __visibility__("hidden")));

//@ finder
void *$name(void *atlas_f)
{
    $cases
    return 0;
}

//@ finder_case
if (atlas_f == (void *)$function)
    return (void *)$clone;

//@ chunk_declaration
static atlas_chunk $name __attribute__(($attributes));

//# A build that runs the original never calls it, but must define what it declares.
//@ chunk_stand_in
static void $name(atlas_attempt *$attempt, void *const *$environment) { (void)$attempt, (void)$environment; }

//@ only_as_analysed
#if $condition
$items
#else
$stand_ins
#endif

//@ chunk
/* $place: $description */
static void $name(atlas_attempt *$attempt, void *const *$environment)
{
    const atlas_own *$own __attribute__((__unused__)) = 0;
    long $number = atlas_first($attempt), $limit = atlas_limit($attempt);
    $body
}

//@ iterations
for (; $number < $limit; $number++) {
    $iteration
}

//@ captured
*(__typeof__($variable) *)$environment[$slot]

//@ captured_pointer
*(void **)$environment[$slot]

//@ address
$environment[$slot]

//@ captured_long
*(long *)$environment[$slot]

//@ capture_like
__typeof__($model) $name = *(__typeof__($name) *)$environment[$slot];

//@ capture_long
const long $name = *(long *)$environment[$slot];

//@ start
atlas_start($attempt, $number, $defers);

//@ done
atlas_done($attempt, $resume);

//@ hand
ATLAS_HAND($attempt, $variable);

//@ hand_bytes
atlas_hand($attempt, &$variable, sizeof $variable);

//@ count
(__typeof__($first))((unsigned long)$first + (unsigned long)$number * $step)

//@ walk
($first + $number * $step)

//@ undefine
#undef $name

//@ replay_function
static void $name(void *atlas_p, atlas_word atlas_v)
{
    $variables
    (void)atlas_v;
    $unpacks
    $statement
}

//@ replay_declaration
static void $name(void *, atlas_word);

//@ unpack
ATLAS_UNPACK(atlas_p, $variable);

//@ replay
{
    void *atlas_note = $attempt->atlas_handed;
    $hands
    atlas_replay($attempt, $name, atlas_note);
}

//@ end_round
atlas_end_round();

//@ boundary
atlas_boundary($attempt);

//@ pass_errno
atlas_pass_errno($attempt);

//@ at_most
atlas_at_most($attempt, $size, $room)

//@ predicted
ATLAS_PREDICTED($attempt, $variable, $word)

//@ own_part
const atlas_own $name = { $attempt->$part, sizeof $attempt->$part, $outer };

//@ read_prediction
__builtin_memcpy($attempt->atlas_predicted + $word, &$variable, sizeof $variable);

//@ catch_up
if ($attempt->atlas_known < 0) {
    $reads
    atlas_save($attempt, $number, $words);
}
__builtin_memcpy($attempt->atlas_predicted, $attempt->atlas_saved, 8 * $words);
{
    long $skipped;
    for ($skipped = $attempt->atlas_known; $skipped < $number; $skipped++) {
        $head
        atlas_forget($attempt);
        atlas_save($attempt, $skipped + 1, $words);
    }
}

//@ expect
atlas_expect($attempt, &$variable, sizeof $variable, $word);

//@ publish
atlas_publish($attempt, &$variable, sizeof $variable, $word);

//@ save
atlas_save($attempt, $number + 1, $words);

//@ empty_heap
$attempt->atlas_heap_used = 0;

//@ allocate
atlas_allocate($attempt, $count, $size, $clears)

//@ release
atlas_release($attempt, $pointer)

//@ format
ATLAS_FORMAT($attempt, $own, ($to), $is_bounded, ($size), $arguments)

//@ copy_string
atlas_copy_string($attempt, $own, $to, $from)
