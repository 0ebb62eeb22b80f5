# Times the interpolation on each device, against that device's bandwidth, and with each share for the host.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

# A grid has this many cells for each of its size * size columns. A cell takes five loads and a store of 8 bytes.
COLUMN=360 CELL_BYTES=48
# The most telling come first, in case time runs out.
SHARES=(measured 100 50 20 80 10 30 70 90 40 60)

# A GPU or a large processor gets 1.6 GB, far more than its caches hold.
grid_size() {
    local size=150 room
    room=$(least $((megabytes / 3)) $((device_megabytes[$1] / 2)))
    [[ ${device_kind[$1]} == cpu && $cores -lt 16 ]] || size=300
    while ((size > 20 && (size * size * COLUMN * CELL_BYTES >> 20) > room)); do ((size -= 10)); done
    echo "$size"
}

# The triad's three arrays are as long as the grid's.
time_triad() {
    local size=${sizes[$1]}
    if run_on "$1" 0 30 triad triad $((size * size * COLUMN)) && is_offloaded triad 0 bundle/triad/nests; then
        record "triad $1" "$(<triad.out)"
    else
        record_problem "triad $1"
    fi
}

# Runs the original at the size $1, once in each round.
time_original() {
    [[ ${timed_in[$1]} != "$round" ]] || return 0
    is_built grid-original && attempt 60 "grid-$1" ./grid-original "$1" || return 1
    timed_in[$1]=$round
    record "original $1" "$(hot_seconds "grid-$1")"
}

# Cells are of the order of 1e5, and each may be off by 1e-9.
is_close() {
    paste "$1" "$2" | awk -F '[ \t]' '/^cells=/ { next }
        { count++; if (NF != 4 || $1 !~ /^-?[0-9.]+$/ || ($1 - $3) ^ 2 > (1e-9 * $4) ^ 2) is_wrong = 1 }
        END { exit is_wrong || !count }' || problem='FAILED: the result differs'
    [[ -z $problem ]]
}

time_share() {
    local key="grid $1 $2" size=${sizes[$1]} on_host on_devices
    # A device that has failed alone is not tried further, since it may hang each time.
    [[ -z ${problems[$key]}${problems[grid $1 0]} ]] || return
    if time_original "$size" && run_on "$1" "$2" 30 grid grid "$size" && is_close grid.out "grid-$size.out" &&
        is_offloaded grid "$2" bundle/interpolation/nests; then
        record "$key" "$(hot_seconds grid)"
        record "$key kernels" "$(statistic grid compute most | awk '$1 > 0')"
        record "$key bytes" "$(statistic grid bytes sum)"
        on_host=$(statistic grid iterations sum host) on_devices=$(statistic grid iterations sum)
        record "$key host" $((100 * on_host / (on_host + on_devices)))
    else
        record_problem "$key"
    fi
}

# Usage: is_swept DEVICE SHARE
is_swept() { [[ ${device_name[$1]} != together || $2 == 0 || $2 == measured ]]; }

time_devices() {
    local device
    for device; do
        time_share "$device" 0
        [[ ${device_name[device]} == together || -n ${problems[triad $device]} ]] || time_triad "$device"
    done
}

print_bandwidths() {
    local device key bytes triad
    say "The interpolation moves $CELL_BYTES bytes for each cell. Its rate is given for the kernels alone, and for the whole nest with its copies." \
        'The speed-up is that of the nest over the original, which is built with gcc -O2.'
    header Device Size 'Triad, GB/s' 'Kernels, ms' GB/s 'Of the triad' 'Nest, ms' GB/s 'Of the triad' 'Copied, MB' Speed-up
    for device in "${!device_api[@]}"; do
        key="grid $device 0" bytes=$((sizes[device] ** 2 * COLUMN * CELL_BYTES)) triad=-
        [[ ${device_name[device]} == together ]] || triad=$(outcome %.1f 'a / 1e9' "triad $device")
        row "$(title "$device")" "${sizes[device]}" "$triad" \
            "$(figure %.2f 'a * 1e3' "$key kernels")" "$(figure %.1f "$bytes / a / 1e9" "$key kernels")" \
            "$(figure %.1f%% "$bytes / a / b * 100" "$key kernels" "triad $device")" \
            "$(outcome %.2f 'a * 1e3' "$key")" "$(figure %.1f "$bytes / a / 1e9" "$key")" \
            "$(figure %.1f%% "$bytes / a / b * 100" "$key" "triad $device")" \
            "$(figure %.0f 'a / 1e6' "$key bytes")" "$(figure %.2fx 'b / a' "$key" "original ${sizes[device]}")"
    done
}

print_shares() {
    local device share cells working=() columns=({0..100..10})
    for device; do
        [[ -n ${problems[grid $device 0]} ]] || working+=("$device")
    done
    ((${#working[@]})) || return
    say '' "The nest's speed-up by the host's share of the iterations, on the first device of each model."
    header Device "${columns[@]/%/%}" Measured 'Its share' Runs
    for device in "${working[@]}"; do
        cells=()
        for share in "${columns[@]}" measured; do
            is_swept "$device" "$share" || { cells+=(-); continue; }
            cells+=("$(outcome %.2fx 'b / a' "grid $device $share" "original ${sizes[device]}")")
        done
        row "$(title "$device")" "${cells[@]}" "$(figure %.0f%% a "grid $device measured host")" "$(wc -w <<<"${samples[grid $device 0]}")"
    done
}

run_interpolation() {
    local device share model round start sizes=() timed_in=() firsts=() others=()
    local -A is_seen
    say '' '## Interpolation' ''
    ((${#apis[@]})) || { say 'There is no device.'; return; }
    compile_runtimes
    compile_offloaded grid bundle/interpolation bundle/c/tally.c
    compile_offloaded triad bundle/triad
    wait
    for device in "${!device_api[@]}"; do
        sizes+=("$(grid_size "$device")") model="${device_api[device]} ${device_name[device]}"
        if [[ -z ${is_seen[$model]} ]]; then firsts+=("$device"); else others+=("$device"); fi
        is_seen[$model]=yes
    done

    for round in 1 2 3; do
        start=$SECONDS
        time_devices "${firsts[@]}"
        for share in "${SHARES[@]}"; do
            for device in "${firsts[@]}"; do
                ! is_swept "$device" "$share" || time_share "$device" "$share"
            done
        done
        time_devices "${others[@]}"
        ((SECONDS - start < deadline - SECONDS)) || break
    done
    print_bandwidths
    print_shares "${firsts[@]}"
}
