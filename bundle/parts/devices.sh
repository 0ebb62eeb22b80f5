# Finds the devices, and runs an offloaded program on one of them.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

# The APIs that have a device. A device is an index of the other arrays, and may stand for several together.
apis=() device_api=() device_numbers=() device_kind=() device_megabytes=() device_name=()
declare -A api_title=([cuda]=CUDA [opencl]=OpenCL)

add_device() { device_api+=("$1") device_numbers+=("$2") device_kind+=("$3") device_megabytes+=("$4") device_name+=("$5"); }
title() { echo "${api_title[${device_api[$1]}]} ${device_numbers[$1]}"; }

list_devices() {
    local api=$1 number kind size has_doubles name driver all='' fastest=cpu smallest=$megabytes
    if ! is_built devices || ! attempt 40 "$api-devices" ./devices "$api"; then
        row "${api_title[$api]}" "$problem" - - -
        return
    fi
    [[ -s $api-devices.out ]] || row "${api_title[$api]}" "not present$(complaint "$api-devices.err")" - - -
    while IFS=$'\t' read -r number kind size has_doubles name driver; do
        [[ $has_doubles == 1 ]] || name+=' (not used: it has no double precision)'
        row "${api_title[$api]} $number" "$name" "${kind^^}" "$size MB" "$driver"
        [[ $has_doubles == 1 ]] || continue
        add_device "$api" "$number" "$kind" "$size" "$name"
        all+=,$number smallest=$(least "$smallest" "$size")
        [[ $kind == cpu ]] || fastest=gpu
    done < <(awk -F '\t' 'NF == 6' "$api-devices.out")
    [[ -z $all ]] || apis+=("$api")
    [[ $all != ,*,* ]] || add_device "$api" "${all#,}" "$fastest" "$smallest" together
}

find_devices() {
    # The toolkit does not tell the loader where its libnvrtc is.
    local toolkit=${CUDA_HOME:-/usr/local/cuda}/lib64
    [[ ! -d $toolkit ]] || export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit
    compile devices bundle/c/devices.c -ldl
    header Device Name Kind Memory Driver
    list_devices cuda
    list_devices opencl
}

# Usage: run_on DEVICE SHARE SECONDS NAME PROGRAM ARGUMENTS...
# As `attempt`, for the program's build for that device, with the host taking that share. A warning is a failure.
run_on() {
    local program=$5-${device_api[$1]} warning
    is_built "$program" || return 1
    LOOPRIPPER_DEVICES=${device_numbers[$1]} LOOPRIPPER_CPU_SHARE=$2 LOOPRIPPER_STATS=1 attempt "$3" "$4" "./$program" "${@:6}" || return 1
    warning=$(awk 'sub(/^loopripper: warning: /, "") { print; exit }' "$4.err")
    problem=${warning:+FAILED: $warning}
    [[ -z $problem ]]
}

# Usage: is_offloaded NAME SHARE NESTS
# Succeeds if, in the run of that name, a device ran each nest of the file NESTS, and the host only what was its share.
is_offloaded() {
    problem=$(awk -v share="$2" '
        function short(place) { sub(/.*\//, "", place); return place }
        FILENAME == ARGV[1] { nests[++count] = short($1) }
        $3 == "device=host" { on_host = short($2) }
        $3 ~ /^device=/ && $3 != "device=host" { on_device[short($2)] = 1 }
        END {
            for (at = count; at > 0 && share != 100; at--) if (!(nests[at] in on_device)) missed = nests[at]
            if (missed) print "FAILED: the device did not run " missed
            else if (share == 0 && on_host) print "FAILED: the host ran some of " on_host
            else if (share + 0 > 0 && !on_host) print "FAILED: the host got no share"
        }' "$3" "$1.err")
    [[ -z $problem ]]
}

# Usage: statistic NAME FIELD sum|most [host]
# Prints the sum or the maximum of a field over the devices' lines of LOOPRIPPER_STATS, or the host's. Nothing if there is none.
statistic() {
    awk -v field="$2=" -v how="$3" -v who="$4" '$3 ~ /^device=/ && ($3 == "device=host") == (who == "host") {
        for (at = 4; at <= NF; at++)
            if (index($at, field) == 1) { value = substr($at, length(field) + 1) + 0; sum += value; if (value > most) most = value; found = 1 }
    } END { if (found) printf "%.15g\n", how == "sum" ? sum : most }' "$1.err"
}
