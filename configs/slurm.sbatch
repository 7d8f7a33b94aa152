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

head=$(hostname)  # this script runs on the job's first node
port=$((20000 + SLURM_JOB_ID % 10000))
ray_start=(ray start --block --disable-usage-stats --num-cpus="$SLURM_CPUS_PER_TASK" --object-store-memory=8000000000)
step=(srun --cpus-per-task="$SLURM_CPUS_PER_TASK")

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
    "${ray_start[@]}" --head --port="$port" --include-dashboard=false &
for _ in {1..60}; do
    ray status --address="$head:$port" &> /dev/null && break
    sleep 2
done
if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    "${step[@]}" --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 \
        "${ray_start[@]}" --address="$head:$port" &
fi

# USR1 warns of the time limit. TERM is pre-emption, after which SLURM requeues by itself, or scancel.
out_of_time=false
trap 'out_of_time=true; kill -TERM "$driver" || true' USR1
trap 'kill -TERM "$driver" || true' TERM

# Work starts on the first GPU that appears. The other nodes get workers as they join.
wherewhen-audit run --address="$head:$port" --device=cuda "$@" &
driver=$!
status=0
wait "$driver" || status=$?
while kill -0 "$driver" 2> /dev/null; do  # a trap ends `wait` early
    status=0
    wait "$driver" || status=$?
done

if $out_of_time && ((status != 0)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
