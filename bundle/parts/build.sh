# Builds the bundle's programs. NAME.problem is empty if NAME was built, and else says why not.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

# Usage: compile NAME WORDS...
compile() {
    attempt 120 "$1" gcc "${dialect[@]}" -w "${@:2}" -o "$1"
    echo "${problem/FAILED with status ?/FAILED to build}" >"$1.problem"
}

# Succeeds if all those were built. Otherwise `problem` says why not.
is_built() {
    local name
    for name; do
        problem=$(<"$name.problem")
        [[ -z $problem ]] || return 1
    done
}

# Usage: compile_folder NAME FOLDER WORDS...
compile_folder() {
    local file sources=()
    for file in "$2"/*.c "$2"/*/*.c; do
        [[ ! -f $file ]] || sources+=("$file")
    done
    compile "$1" -I "$2" "${sources[@]}" "${@:3}" -lm
}

# Builds NAME-original, and NAME-API for each API that has a device. Usage: compile_offloaded NAME FOLDER WORDS...
compile_offloaded() {
    local api
    spawn compile_folder "$1-original" "$2/original" -O2 "${@:3}"
    for api in "${apis[@]}"; do
        if is_built "runtime-$api.o"; then
            spawn compile_folder "$1-$api" "$2/$api" -O2 -fopenmp "${@:3}" "runtime-$api.o" -pthread -ldl
        else
            echo "$problem" >"$1-$api.problem"
        fi
    done
}

compile_runtimes() {
    local api flags
    for api in "${apis[@]}"; do
        flags=(-O2 -fopenmp)
        [[ $api != cuda ]] || flags+=(-DLR_CUDA)
        [[ -f runtime-$api.o ]] || spawn compile "runtime-$api.o" "${flags[@]}" -c bundle/runtime/offload/loopripper.c
    done
    wait
}
