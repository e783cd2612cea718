#!/usr/bin/env bash
#SBATCH --job-name=rayward
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@180
#
# From the repository's root, with Rayward on the PATH of every node and a shared home:
#   sbatch deploy/slurm.sh train Hopper-v5 --teacher oracle --actors 32 --out runs/hopper
#   sbatch deploy/slurm.sh resume runs/hopper
set -euo pipefail

ray get-auth-token --generate > /dev/null
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=${nodes[0]}

start() {
  srun --nodes=1 --ntasks=1 --nodelist="$1" deploy/start-node.sh --block --num-cpus "$SLURM_CPUS_PER_TASK" "${@:2}" &
}

# This script runs on the first node, so the dashboard can stay on loopback.
start "$head" --head --port 6379
for node in "${nodes[@]:1}"; do
  start "$node" --address "$head:6379"
done
export RAY_AUTH_MODE=token
joined() {
  ray list nodes --address http://127.0.0.1:8265 --filter state=ALIVE --limit 10000 --format json 2> /dev/null \
    | grep -o '"node_id"' | wc -l
}
until [ "$(joined)" = "${#nodes[@]}" ]; do
  if [ "$(jobs -pr | wc -l)" != "${#nodes[@]}" ]; then
    echo "Ray could not start on every node; the cause is above." >&2
    exit 1
  fi
  sleep 2
done

rayward "$@" --address http://127.0.0.1:8265 &
run=$!
# Before its time is up, the run is stopped, saved and fetched.
trap 'kill -TERM "$run"; wait "$run"; exit' TERM
wait "$run"
