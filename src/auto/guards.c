//# Probes that tell which check of a guard fails. They are thrown away after one run.

//@ declarations
extern int __bfca_say(int, const char *, ...) __asm__("dprintf");
extern void __bfca_end(int) __asm__("_exit");

//@ site
{
    int __bfca_is_first = 1;
    $loop
}

//# In the first iteration, where the loop's first clause has run.
//@ body
{
    static int __bfca_has_failed;
    if (__bfca_is_first && !__bfca_has_failed) {
        int __bfca_passed = 1;
        $checks
        if (__bfca_has_failed && $is_only_site)
            __bfca_end(0);
    }
    __bfca_is_first = 0;
    $body
}

//@ test
__bfca_passed = __bfca_passed && $test;

//@ report
if (!__bfca_passed && !__bfca_has_failed++)
    __bfca_say(2, $arguments);

//@ distance
((const volatile char *)$second - (const volatile char *)$first)
