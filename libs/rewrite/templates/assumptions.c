//# Tests of what a rewrite took for granted about the build.

//@ same_value
(($name) == $value)

//@ same_type
__builtin_types_compatible_p($name, $value)

//# An operator in the macro would apply after the cast, and give at least an `int`.
//@ same_operand
(__builtin_types_compatible_p(__typeof__($name), $value) && sizeof((char)$name) == 1)

//@ same_text
(__builtin_strcmp(bfca_expanded(($name)), $value) == 0)

//@ quoting
#define bfca_quoted(text) #text
#define bfca_expanded(text) bfca_quoted(text)

//# A witness is weak, so that a build without it links, and runs the original.
//@ declare_witness
extern const int $name __attribute__((__weak__));

//@ witnessed
(&$name && $name)

//@ witness
/* bfca: tells a parallel loop that this file is built as it was analysed. */
const int $name __attribute__((__weak__)) = $value;

//@ if
#if $condition

//@ endif
#endif

//@ only_if
#if $condition
$stmts
#endif

//@ either_if
#if $condition
$before
if ($test) {
    $new
} else
#endif
{
    $original
}

//@ stop_unless
#if !($condition)
#error "bfca made this loop parallel for another configuration; put the plain loop back, and run it again"
#endif

//@ assertion
__extension__ _Static_assert($test, "bfca made this loop parallel for other values; put the plain loop back, and run it again");
