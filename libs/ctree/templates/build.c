//# The smallest pieces of C, which every stage needs.

//@ word
$word

//@ cast
(($type)$value)

//@ operand_cast
($type)$value

//@ call
$function($first, $second)

//@ list
$stmts

//@ block
{
    $stmts
}

//@ declare
$declarator;

//@ define
$declarator = $value;

//@ assign
$target = $value;

//@ when
if ($test) {
    $stmts
}

//@ either
if ($test) {
    $stmts
} else {
    $otherwise
}

//@ once
do {
    $stmts
} while (0);

//@ return_zeros
return ($type){0};
