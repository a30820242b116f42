#!/bin/sh
# Deals a study over a Slurm job array. The folder must be on a file system that all the jobs share.
#
#   sbatch --array=1-12 array.sbatch study.toml runs/study
#
# The job that ends last writes the tables and figures. Submit it again to go on after a time limit.

#SBATCH --job-name=starling-study
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120

set -eu
study=${1:?give the study and the folder, as in: sbatch --array=1-12 array.sbatch study.toml runs/study}
out=${2:?give the folder after the study}
shift 2

# The parts count from 1, wherever the array's indices start.
part=$((${SLURM_ARRAY_TASK_ID:?submit this with --array} - SLURM_ARRAY_TASK_MIN + 1))
parts=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1))
if [ "$parts" -ne "$SLURM_ARRAY_TASK_COUNT" ]; then
	echo "an array with gaps would leave runs out; give --array one whole range, as in 1-12" >&2
	exit 2
fi

# With exec, the signal before the time limit reaches the sweep, which saves its run and stops.
exec starling sweep "$study" --out "$out" --part "$part/$parts" "$@"
