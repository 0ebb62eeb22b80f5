//# Types that have no name which is sure to be valid.

//@ type_of
__typeof__($example)
