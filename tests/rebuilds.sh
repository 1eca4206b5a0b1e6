#!/bin/bash
# Tests and benchmarks follow the suite's files, with no Rust file touched. Run it from the root of the checkout.
set -euo pipefail

LANEBENCH_SUITE=$(mktemp -d)
export LANEBENCH_SUITE LANEBENCH_SOLUTION=reference-scalar LANEBENCH_PROTOCOL=steady
trap 'rm -r "$LANEBENCH_SUITE"' EXIT
cp -r examples/own-suite/{definitions,workloads} "$LANEBENCH_SUITE"
definition=$LANEBENCH_SUITE/definitions/new/added.json
workloads=$LANEBENCH_SUITE/workloads/new/added.jsonl

list() {
    cargo test --test suite --bench suite "$@" -- --list --format terse
}

# expect WORKLOAD...: the tests and the benchmarks of the definition `added` are those of these workloads.
expect() {
    local listed
    listed=$(list --quiet)
    grep -q '^classifier::one: test' <<<"$listed"
    diff <(sed -n 's|^added::\(.*\): test|\1|p' <<<"$listed" | xargs) <(echo "$*")
    diff <(sed -n 's|^added/\([^/]*\)/.*: benchmark|\1|p' <<<"$listed" | xargs) <(echo "$*")
}

expect
mkdir "${definition%/*}" "${workloads%/*}"
sed s/classifier/added/ examples/own-suite/definitions/classifier.json >"$definition"
echo '{"uuid": "first", "axes": {"M": 2}}' >"$workloads"
expect first
echo '{"uuid": "second", "axes": {"M": 3}}' >>"$workloads"
expect first second
sed -i 's/return /return 2 * /' "$definition"
for target in "--test suite" "--bench suite"; do
    # shellcheck disable=SC2086
    if refusal=$(cargo test --quiet $target added 2>&1) || ! grep -q 'is not confirmed' <<<"$refusal"; then
        echo "FAILED: $target did not refuse an unconfirmed snippet"
        exit 1
    fi
done
rm "$definition" "$workloads"
expect
if list 2>&1 | grep Compiling; then
    echo "FAILED: nothing changed, but that was compiled again"
    exit 1
fi
echo "Tests and benchmarks follow the suite"
