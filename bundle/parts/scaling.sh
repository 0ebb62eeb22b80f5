# Times the programs of benchmarks.txt from one thread to all cores, in turn with their originals.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

# Each by the program's name.
declare -A strategy source_file arguments fitting

read_benchmarks() {
    local name kind file words least most power
    while IFS='|' read -r name kind file _ _ _ words least most power; do
        [[ $name != \#* ]] || continue
        programs+=("$name")
        strategy[$name]=$kind source_file[$name]=${file##*/} arguments[$name]=$words fitting[$name]="$least $most $power"
    done <bundle/benchmarks.txt
}

# Powers of two, the physical cores, and all.
thread_counts() {
    local count
    {
        for ((count = 1; count < cores; count *= 2)); do echo $count; done
        least "$cores" "$physical_cores"
        echo "$cores"
    } | sort -nu
}

compile_benchmarks() {
    local name libraries
    # An assembler may be older than the processor.
    compile native -march=native -O3 bundle/benchmarks/product/original/product.c
    ! is_built native || flags+=(-march=native)
    for name in "${programs[@]}"; do
        libraries=(-pthread -ldl)
        if [[ ${strategy[$name]} == Speculative ]]; then
            [[ $(uname -m) == "$built_for" ]] || { problem="not run: the runtime is for $built_for"; record_problem "$name"; continue; }
            libraries=(bundle/runtime/speculation/libatlas.a "${libraries[@]}")
        fi
        spawn compile_folder "$name-original" "bundle/benchmarks/$name/original" "${flags[@]}"
        spawn compile_folder "$name-parallel" "bundle/benchmarks/$name/parallel" "${flags[@]}" -fopenmp "${libraries[@]}"
    done
    wait
}

# Usage: run_benchmark NAME VERSION SECONDS ARGUMENTS
run_benchmark() {
    local words
    read -ra words <<<"$4"
    is_built "$1-$2" && attempt "$3" "$1-$2" "./$1-$2" "${words[@]}"
}

# Replaces the N in the arguments of $1, so that two rounds of it fit its part of the time, with $2 programs to go.
# More cores need more work, but even a program that gains nothing must finish its first round.
fit() {
    local least most power size
    read -r least most power <<<"${fitting[$1]}"
    run_benchmark "$1" original 30 "${arguments[$1]/N/$least}" || return 1
    size=$(awk -v least="$least" -v most="$most" -v power="$power" -v took="$wall" -v cores="$cores" \
        -v left=$((deadline - SECONDS)) -v programs="$2" -v all=${#programs[@]} -v counts=${#counts[@]} 'BEGIN {
            seconds = left / (programs + all) / (2 + counts / 2)
            if (seconds > 1 + cores / 16) seconds = 1 + cores / 16
            size = least * (seconds / (took + 0.001)) ^ (1 / power)
            size = size < least ? least : size > most ? most : int(size)
            # Two digits are easier to repeat.
            unit = size < 100 ? 1 : 10 ^ (length(sprintf("%d", size)) - 2)
            printf "%d\n", int(size / unit) * unit
        }')
    arguments[$1]=${arguments[$1]/N/$size}
}

time_benchmark() {
    local name=$1 threads original limit
    run_benchmark "$name" original 60 "${arguments[$name]}" || { record_problem "$name"; return; }
    original=$(hot_seconds "$name-original") limit=$((10 * ${wall%.*} + 20))
    record "$name" "$original"
    for threads in "${counts[@]}"; do
        [[ -z ${problems[$name $threads]} ]] || continue
        # Otherwise the gate gives threads up when the machine is busy.
        if OMP_DYNAMIC=false OMP_NUM_THREADS=$threads run_benchmark "$name" parallel "$limit" "${arguments[$name]}"; then
            is_same "$name-original.out" "$name-parallel.out" || problem='FAILED: the result differs'
        fi
        if [[ -z $problem ]]; then
            record "$name $threads" "$(awk "BEGIN { print $original / $(hot_seconds "$name-parallel") }")"
        else
            record_problem "$name $threads"
        fi
        # Further hangs would take the time of the other programs.
        [[ $problem != *'still running'* ]] || { has_hung[$name]=yes; return; }
    done
}

print_scaling() {
    local name threads cell cells
    say "Speed-ups over the original, by the number of threads. Both are built with \`gcc ${flags[*]} ${dialect[*]}\`, and their outputs are compared." \
        'Each is a median, of the loop if the program times that, and otherwise of the whole run.'
    header Strategy Program 'Original, s' "${counts[@]}" Runs
    for name in "${programs[@]}"; do
        cells=()
        for threads in "${counts[@]}"; do
            cell=$(outcome %.2fx a "$name $threads")
            [[ $cell != "$NO_TIME" || -z ${problems[$name]}${has_hung[$name]} ]] || cell=-
            cells+=("$cell")
        done
        row "${strategy[$name]}" "\`${source_file[$name]} ${arguments[$name]}\`" "$(outcome %.2f a "$name")" "${cells[@]}" \
            "$(wc -w <<<"${samples[$name $cores]}")"
    done
}

run_scaling() {
    local programs=() flags=(-O3) counts at name round start
    local -A has_hung
    say '' '## From one thread to all cores' ''
    read_benchmarks
    mapfile -t counts < <(thread_counts)
    compile_benchmarks
    for round in 1 2 3 4 5; do
        start=$SECONDS
        for at in "${!programs[@]}"; do
            name=${programs[at]}
            [[ -z ${problems[$name]}${has_hung[$name]} ]] || continue
            if ((round == 1)) && ! { is_built "$name-parallel" && fit "$name" $((${#programs[@]} - at)); }; then
                record_problem "$name"
            else
                time_benchmark "$name"
            fi
        done
        ((SECONDS - start < deadline - SECONDS)) || break
    done
    print_scaling
}
