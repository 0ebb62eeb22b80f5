//# The pieces of run-time checks that the tree has no typed node for.

//@ bytes
(*($type *)((char *)$base + $offset))

//@ length
(long)(sizeof($array) / sizeof($element))

//@ pointed_to
(*($type *)$base)
