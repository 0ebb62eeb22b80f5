# Writes the report, and keeps the measurements that go into it.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts share their variables.

failures=0 omissions=0
# By the key of a measurement: its values, and why it has none.
declare -A samples problems

say() { printf '%s\n' "$@" | tee -a "$report"; }

# Counts each cell that tells of a failure or of a lack of time.
row() {
    local cell line='|'
    for cell; do
        [[ $cell != FAILED* ]] || ((++failures))
        [[ $cell != "$NO_TIME"* ]] || ((++omissions))
        line+=" ${cell//|/\\|} |"
    done
    say "$line"
}

header() {
    say ''
    row "$@"
    say "|$(printf -- '---|%.0s' "$@")"
}

record() { samples[$1]+=" $2"; }

# A repetition for which there was no time takes nothing away from the earlier ones.
record_problem() { [[ $problem == "$NO_TIME" ]] || problems[$1]=$problem; }

# Usage: figure FORMAT EXPRESSION KEY...
# Prints an awk expression in a, b and c, the medians of those keys, or a dash if one has no values.
figure() {
    local key
    for key in "${@:3}"; do echo "${samples[$key]}"; done | awk -v format="$1" '
        NF == 0 { is_missing = 1 }
        {
            for (i = 1; i <= NF; i++) {
                for (j = i; j > 1 && sorted[j - 1] > $i + 0; j--) sorted[j] = sorted[j - 1]
                sorted[j] = $i + 0
            }
            median[NR] = (sorted[int((NF + 1) / 2)] + sorted[int(NF / 2) + 1]) / 2
        }
        END { a = median[1]; b = median[2]; c = median[3]; if (is_missing) print "-"; else printf format "\n", '"$2"' }'
}

# As `figure`, but says why the first key has no values.
outcome() {
    if [[ -n ${problems[$3]} ]]; then
        echo "${problems[$3]}"
    elif [[ -z ${samples[$3]} ]]; then
        echo "$NO_TIME"
    else
        figure "$@"
    fi
}

# Prints the seconds that the run named $1 gave for its loop, or else those of the whole run.
hot_seconds() { awk -F= -v found="$wall" '$1 == "hot_seconds" { found = $2 } END { print (found > 0 ? found : 1e-6) }' "$1.err"; }

conclude() {
    say '' '## Summary' '' "Failed: $failures. Left out for time: $omissions. The run took $SECONDS s of its $budget."
    ((omissions == 0)) || say 'For the cells that say "no time", run their part alone, or give more seconds with -s.'
    echo "run: the report is in $report" >&2
    ((failures == 0))
}
