#!/bin/bash
# One Starling process per Slurm node. Submit it from a folder that all nodes share:
#
#   sbatch --nodes=4 starling.sbatch my.toml runs/my-run
#
# A job that is requeued goes on from its last checkpoint.
#SBATCH --job-name=starling
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --requeue
set -euo pipefail

config=$1 out=$2
[ -e cluster.secret ] || starling keygen cluster.secret
machines=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed 's/$/:7000/' | paste -sd,)
srun --cpu-bind=none --kill-on-bad-exit=0 starling run "$config" --out "$out" --resume \
	--set "cluster.machines=$machines" --set cluster.secret_file=cluster.secret
