#!/usr/bin/env bash
# nightly.sh RAY_HEAD MLFLOW SWEEPS WORKSPACE SITE: run what is new, then write the leaderboard.
set -euo pipefail
head=$1 mlflow=$2 sweeps=$3 workspace=$4 site=$5

# A driver must be on a node. This one takes no work, and leaves with the job.
log=$(mktemp)
PYTHONUNBUFFERED=1 writerid-bench node --address "$head" --num-cpus 0 --num-gpus 0 >"$log" 2>&1 &
node=$!
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -f "$log"' EXIT
until grep -q "block forever" "$log"; do
    kill -0 "$node" 2>/dev/null || { cat "$log" >&2; exit 1; }
    sleep 0.2
done

# In the background, so that a stopped container's signal reaches the command through the trap.
step() {
    writerid-bench "$@" --tracking-uri "$mlflow" --workspace "$workspace" &
    wait $!
}

status=0
step run "$sweeps" --address "$head" || status=$?
# However the run ended, the site shows it. This also fails if only MLflow's writes did.
gate=0
step leaderboard --out "$site" --fail-on-regression || gate=$?
exit $((status ? status : gate))
