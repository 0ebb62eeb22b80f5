# Runs commands, so that none outlasts `deadline`, a value of SECONDS.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

NO_TIME='no time'

# Usage: attempt SECONDS NAME COMMAND...
# Leaves NAME.out and NAME.err, and the command's seconds in `wall`. If it fails, `problem` says why.
attempt() {
    local limit=$1 name=$2 left=$((deadline - SECONDS)) status lines TIMEFORMAT=%3R
    problem=$NO_TIME
    ((left > 0)) || return 1
    # KILL ends `timeout` too, so even a process that is stuck in a driver holds nothing up.
    # Waiting for a background job lets a signal through to the traps.
    { time {
        timeout -s KILL $((left < limit ? left : limit)) "${@:3}" </dev/null >"$name.out" 2>"$name.err" &
        wait $!
    }; } 2>"$name.time"
    status=$?
    mapfile -t lines <"$name.time"
    wall=${lines[-1]}
    if ((status == 0)); then
        problem=''
    elif ((status == 137 && ${wall%.*} >= limit)); then
        problem="FAILED: still running after $limit s"
    elif ((status != 137 || ${wall%.*} < left)); then
        problem="FAILED with status $status$(complaint "$name.err")"
    elif ((left >= 10)); then
        problem+=", stopped after $left s"
    fi
    [[ -z $problem ]]
}

# Prints the line of the file $1 that best tells what went wrong, after a colon, and without the user's own paths.
complaint() {
    local line
    line=$(awk '/error|undefined|cannot/ { last = $0; exit } NF { last = $0 } END { print last }' "$1")
    line=${line//"$work"/.}
    [[ $home != /?* ]] || line=${line//"$home"/\~}
    echo "${line:+: ${line:0:200}}"
}

is_same() { [[ $(sha256sum <"$1") == "$(sha256sum <"$2")" ]]; }

# Runs a command in the background, once a core is free.
spawn() {
    while (($(jobs -pr | wc -l) >= cores)); do sleep 0.05; done
    (trap stop_jobs EXIT; "$@") &
}

# A `timeout` leads a group, in which a driver may catch a gentler signal. Any other job stops its own jobs.
stop_jobs() {
    local job=''
    for job in $(jobs -pr); do kill -KILL -- "-$job" || kill "$job"; done 2>/dev/null
    [[ -z $job ]] || { sleep 0.3; } 2>/dev/null
}
