#!/usr/bin/env bash
# `ray start` with the same arguments, for a node that calls nobody outside its cluster.
set -euo pipefail

export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
export RAYWARD_RUNS=${RAYWARD_RUNS:-$HOME/rayward-runs} PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
# At Ray's usual 15, any other program on the node starves the roles.
export RAY_worker_niceness=${RAY_worker_niceness:-0}

# Ray's head asks the clouds' metadata servers where it is, unless its home has this file.
HOME=$(mktemp -d)
echo '{}' > "$HOME/ray_bootstrap_config.yaml"
exec ray start "$@"
