//# Directives, and what keeps the user's own asleep.

//@ directive
#pragma $text
$body

//@ barrier
#pragma omp barrier

//# A pragma of the user's that their build does not switch on.
//@ commented
${start}$line */
$body

//@ dormant
#if 0 /* bfca: the build that was analysed does not enable OpenMP */
#pragma $text
#endif
$body

//@ hide_openmp
#undef _OPENMP /* bfca: the build that was analysed does not enable OpenMP */

//@ hide_reentrant
#undef _REENTRANT /* bfca: -fopenmp defines it, and the build that was analysed does not */

//@ thread_private_before
#pragma omp threadprivate($name)

$item

//@ thread_private_after
$item
#pragma omp threadprivate($name)
