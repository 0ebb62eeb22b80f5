# Finds the cores and the memory that this process may use, and describes the machine without naming it.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

# Prints the value on the first line of the file $1 whose name matches $2.
fact() { awk -F '[ \t]*[:=][ \t]*' -v name="^($2)\$" '$1 ~ name { gsub(/"/, ""); print $2; exit }' "$1" 2>/dev/null; }

# Prints the least of $1 and the number that follows, if one does.
least() { if [[ $2 =~ ^[1-9][0-9]*$ ]] && (($2 < $1)); then echo "$2"; else echo "$1"; fi; }

# A container may have less than the machine.
measure_machine() {
    local group=/sys/fs/cgroup quota period bytes
    read -r quota period < <(cat $group/cpu.max $group/cpu/cpu.cfs_{quota,period}_us 2>/dev/null | tr '\n' ' ')
    cores=$(nproc)
    [[ ! $quota =~ ^[0-9]+$ ]] || cores=$(least "$cores" $(((quota + period - 1) / period)))
    physical_cores=$(awk '/^physical id/ { socket = $NF } /^core id/ && !seen[socket, $NF]++ { count++ } END { print count }' /proc/cpuinfo)
    bytes=$(fact /proc/meminfo MemAvailable)
    bytes=$((${bytes% kB} * 1024))
    megabytes=$(($(least "$bytes" "$(cat $group/memory.max $group/memory/memory.limit_in_bytes 2>/dev/null)") >> 20))
}

describe_machine() {
    measure_machine
    say '# BFCA on this machine'
    header What Which
    row BFCA "$version, built for $built_for"
    row Date "$(date -u +%F)"
    row Processor "$(fact /proc/cpuinfo 'model name|cpu|CPU part'), $(uname -m)"
    row Cores "$cores to use, of $(nproc --all)${physical_cores:+ ($physical_cores physical)}"
    row Memory "$megabytes MB available"
    row 'Load before the run' "$(cut -d ' ' -f 1 /proc/loadavg)"
    row System "$(fact /etc/os-release PRETTY_NAME), Linux $(uname -r | cut -d - -f 1)"
    row Compiler "$(gcc --version | head -n 1)"
}
