#!/bin/bash
# An audit on several nodes that survives pre-emption and the time limit. Activate the environment that holds
# wherewhen-audit, fit the #SBATCH lines to your site, and give run's options after the script's name:
#
#     sbatch configs/slurm.sbatch --config configs/epic100.toml
#
#SBATCH --job-name=wherewhen-audit
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=128G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

set -euo pipefail

# Ray runs whatever code it is sent. The token keeps the other users of these nodes out.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# Ray's sockets lie in this folder, and their paths must be short. A site's TMPDIR is often too long.
ray_folder=/tmp/ww-$SLURM_JOB_ID
export RAY_TMPDIR=$ray_folder

# The system picks every port, so that two jobs can share a node.
head=$(hostname)  # this script runs on the job's first node
port=$(python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])')
ray_start=(ray start --block --disable-usage-stats --num-cpus="$SLURM_CPUS_PER_TASK")
ray_start+=(--object-store-memory=$((SLURM_CPUS_PER_TASK * 250000000)))
ray_start+=(--min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)

# The head is no job step, so that it outlives the driver when the job is pre-empted.
"${ray_start[@]}" --head --port="$port" --include-dashboard=false --temp-dir="$ray_folder" &
ray_head=$!
trap 'kill -TERM "$ray_head" || true; wait "$ray_head" || true; rm -rf "$ray_folder"' EXIT
for _ in {1..60}; do
    ray health-check --address="$head:$port" &> /dev/null && break
    sleep 2
done
if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" \
        --kill-on-bad-exit=0 "${ray_start[@]}" --address="$head:$port" &
fi

# USR1 warns of the time limit. TERM is pre-emption, or scancel.
out_of_time=false
trap 'out_of_time=true; kill -TERM "$driver" || true' USR1
trap 'kill -TERM "$driver" || true' TERM

# Work starts on the first GPU that appears. The other nodes get workers as they join.
wherewhen-audit run --address="$head:$port" --device=cuda "$@" &
driver=$!

# At the start of a grace time, SLURM signals only job steps. This one does nothing but pass that on.
{
    srun --overlap --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" sleep infinity 2> /dev/null || (($? != 143)) ||
        kill -TERM "$driver" 2> /dev/null
} &

# A trap would end `wait` early, and one that comes as it begins can leave it waiting for the step above.
while kill -0 "$driver" 2> /dev/null; do sleep 0.2 || true; done
status=0
wait "$driver" || status=$?

# SLURM takes a job that ends within its grace time for finished.
if ((status != 0)) && { $out_of_time || [[ $(scontrol show job "$SLURM_JOB_ID") == *PreemptTime=[0-9]* ]]; }; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
