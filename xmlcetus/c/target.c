/* libclang reads this without an error if its types are those of the build's compiler. For each macro,
   the compiler's value is defined with BFCA before the name. */
#define AGREES(name, what) _Static_assert(name == BFCA##name, what " differs");

AGREES(__SIZEOF_SHORT__, "the size of short")
AGREES(__SIZEOF_INT__, "the size of int")
AGREES(__SIZEOF_LONG__, "the size of long")
AGREES(__SIZEOF_POINTER__, "the size of a pointer")
AGREES(__SIZEOF_DOUBLE__, "the size of double")
AGREES(__SIZEOF_LONG_DOUBLE__, "the size of long double")
AGREES(__LDBL_MANT_DIG__, "the precision of long double")
AGREES(__SIZEOF_WCHAR_T__, "the size of wchar_t")
AGREES(__WCHAR_MAX__, "the range of wchar_t")
AGREES(__BYTE_ORDER__, "the byte order")

/* The analysis counts in int, and new code keeps addresses in long. */
_Static_assert(sizeof(int) == 4 && sizeof(long) == sizeof(void *), "int or long is too narrow");
