# Runs each offload test on each device, and compares its output with the original's.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

compare() {
    problem=''
    is_same "$1.out" "$1-expected.out" || problem='FAILED: the result differs'
    [[ -z $problem ]]
}

# Usage: agrees DEVICE TEST SHARE SIZE SIZE
agrees() {
    local name=check-$1-$2
    is_built "test-$2-original" && attempt 20 "$name-expected" "./test-$2-original" "$4" "$5" &&
        run_on "$1" "$3" 60 "$name" "test-$2" "$4" "$5" && compare "$name"
}

# At these sizes every nest has iterations.
check_share() { agrees "$1" "$2" "$3" 67 41 && is_offloaded "check-$1-$2" "$3" "bundle/checks/$2/nests"; }

launches() { statistic "check-$1-$2" launches sum; }

# Succeeds if the last run only left to the host what was too large for the device, and was right.
was_too_small() { [[ $problem == *'not even one iteration fits'* ]] && compare "check-$1-$2"; }

check_whole() {
    check_share "$1" "$2" 0 || return 1
    # Several devices cut each launch anyway, and in other places each time.
    if [[ ${device_name[$1]} == together ]]; then whole[$2]=0; else whole[$2]=$(launches "$1" "$2"); fi
}

# Bisects for a memory that is too small for some whole launch, and large enough for any one iteration.
check_chunks() {
    local bytes=60000 too_small=0 too_large=0 tries
    for ((tries = 0; tries < 8; tries++)); do
        if LOOPRIPPER_MEMORY=$bytes check_share "$1" "$2" 0; then
            too_large=$bytes
            (($(launches "$1" "$2") > ${whole[$2]})) && break
        elif was_too_small "$1" "$2"; then
            too_small=$bytes
        else
            return 1
        fi
        bytes=$((!too_large ? bytes * 4 : !too_small ? bytes / 8 + 1 : (too_small + too_large) / 2))
    done
    if ((tries == 8)); then
        ((too_large == 0)) || problem='no memory splits it'
        return 1
    fi
    # Much less memory cuts the small nests too, but may be too little for the large ones.
    LOOPRIPPER_MEMORY=$((bytes / 16 + 1)) check_share "$1" "$2" 0 || was_too_small "$1" "$2"
}

check_shared() { check_share "$1" "$2" 30; }
check_tiny() { agrees "$1" "$2" 0 0 5 && agrees "$1" "$2" 0 1 1; }

# Writes a line for each cell of the tests' rows. If time runs out, every test has had the first ways.
check_device() {
    local way test
    # The launches of each test that has passed whole.
    local -A whole
    # Many of these run at once, and a build may fail while another process fills the same cache.
    local cache=$work/cache-$BASHPID
    mkdir "$cache"
    export OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive XDG_CACHE_HOME=$cache POCL_CACHE_DIR=$cache/pocl CUDA_CACHE_PATH=$cache/cuda
    for way in whole chunks shared tiny; do
        for test in "${@:2}"; do
            problem=-
            [[ $way != whole && -z ${whole[$test]} ]] || "check_$way" "$1" "$test"
            echo "${problem:-ok}" >>"row-$1-$test"
        done
    done
}

# Checks the devices of the API $1 side by side. A GPU may admit only one process, so its tests take turns.
check_api() {
    local device test
    for device in "${!device_api[@]}"; do
        [[ ${device_api[device]} == "$1" ]] || continue
        [[ ${device_name[device]} != together ]] || wait
        if [[ ${device_kind[device]} == gpu ]]; then
            spawn check_device "$device" "${@:2}"
        else
            for test in "${@:2}"; do spawn check_device "$device" "$test"; done
        fi
    done
    wait
}

run_checks() {
    local tests=(bundle/checks/*) test device cells last=$deadline at
    tests=("${tests[@]##*/}")
    say '' '## Offload tests' ''
    ((${#apis[@]})) || { say 'There is no device.'; return; }
    compile_runtimes
    for test in "${tests[@]}"; do compile_offloaded "test-$test" "bundle/checks/$test"; done
    wait
    for at in "${!apis[@]}"; do
        deadline=$((SECONDS + (last - SECONDS) / (${#apis[@]} - at)))
        check_api "${apis[at]}" "${tests[@]}"
    done

    say '"ok" means that the output has the bytes of the original, and that the device ran every nest without a warning.'
    header Device Test Nests Whole 'In chunks' 'Shared with the host' 'Sizes 0 and 1'
    for device in "${!device_api[@]}"; do
        for test in "${tests[@]}"; do
            mapfile -t cells <"row-$device-$test"
            row "$(title "$device")" "$test" "$(wc -l <"bundle/checks/$test/nests")" "${cells[@]}"
        done
    done
}
