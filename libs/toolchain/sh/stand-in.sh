#!/bin/sh
# Stands in for the compiler of its name while a project's own build runs in a scratch copy. It adds the
# flags in compile-flags and link-flags, and supplies objects/FILE.o where the build would compile FILE.
top=${0%/*/*}
compiler=$(readlink "$top/compilers/${0##*/}")
PATH=${PATH#"$top/bin:"}

object_of() {
    case $1 in *.c) [ -f "$top/objects$(realpath -- "$1").o" ] && printf '%s\n' "$top/objects$(realpath -- "$1").o" ;; *) false ;; esac
}

links=yes has_input='' has_c='' has_own_c='' output='' previous=''
for argument; do
    [ "$previous" != -o ] || output=$argument
    previous=$argument
    case $argument in
    -E | -S | -M | -MM | -r | -fsyntax-only) exec "$compiler" "$@" ;;
    -c) links='' ;;
    -o?*) output=${argument#-o} ;;
    -*) ;;
    *.c)
        has_input=yes has_c=yes
        realpath -- "$argument" >>"$top/compiled"
        object_of "$argument" >/dev/null || has_own_c=yes
        ;;
    *) has_input=yes ;;
    esac
done
[ -n "$has_input" ] || exec "$compiler" "$@"

if [ -n "$has_c" ]; then
    while IFS= read -r flag; do set -- "$@" "$flag"; done <"$top/compile-flags"
fi

if [ -n "$links" ]; then
    for argument; do
        shift
        set -- "$@" "$(object_of "$argument" || printf '%s' "$argument")"
    done
    while IFS= read -r flag; do set -- "$@" "$flag"; done <"$top/link-flags"
    exec "$compiler" "$@"
fi

# The compiler still runs, since the build may want its list of headers.
[ -z "$has_c" ] || [ -n "$has_own_c" ] || set -- "$@" -fsyntax-only
"$compiler" "$@" || exit
for argument; do
    if object=$(object_of "$argument"); then
        cp -- "$object" "${output:-$(basename -- "$argument" .c).o}" || exit
    fi
done
