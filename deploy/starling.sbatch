#!/bin/bash
# One Starling process per Slurm node. Submit it from a folder that all nodes share:
#
#   sbatch --nodes=4 starling.sbatch my.toml runs/my-run
#
# The rest go on when a node dies, and a process that is killed starts again. Five minutes before
# its time limit the job saves a checkpoint and requeues itself. docs/launchers.md has the details.
#SBATCH --job-name=starling
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
set -euo pipefail

config=$1
out=$2
max_requeues=100 # ends a job whose time limit is too short for any progress

# await waits for the process $child to end, and sets $status. A trap that sets $signalled cuts a wait short.
await() {
	signalled=true
	while $signalled; do
		signalled=false
		status=0
		wait "$child" || status=$?
	done
}

# task runs a command on a node, and up to three times more if it is killed. srun cannot restart a task itself.
# shellcheck disable=SC2317 # it is called on the nodes
task() {
	stopping=false
	# Slurm may signal only this shell. The command may get both copies, since SIGUSR1 never cuts a stop short.
	trap 'signalled=true; stopping=true; kill -USR1 "$child" 2>/dev/null' HUP INT TERM USR1
	for attempt in 1 2 3 4; do
		"$@" &
		child=$!
		await
		# Above 128 is a death by a signal. The exception is 130, which Starling gives after a stop.
		if $stopping || ((status <= 128 || status == 130)); then
			break
		fi
		echo "starling.sbatch: machine $SLURM_PROCID was killed with status $status, in attempt $attempt of 4" >&2
	done
	return "$status"
}

[ -e cluster.secret ] || starling keygen cluster.secret
machines=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed 's/$/:7000/' | paste -sd,)

# --signal warns this shell of the time limit, and scancel passes that on to the tasks.
warned=false
trap 'signalled=true; warned=true; scancel --signal=USR1 "$SLURM_JOB_ID" || true' USR1
# The tasks get their own SIGTERM, and the job must last while they save.
trap 'signalled=true' TERM

srun --no-kill --kill-on-bad-exit=0 --wait=0 --cpu-bind=none \
	bash -c "$(declare -f await task); task \"\$@\"" task \
	starling run "$config" --out "$out" --resume \
	--set "cluster.machines=$machines" --set cluster.secret_file=cluster.secret &
child=$!
await

if $warned && ((status != 0 && ${SLURM_RESTART_COUNT:-0} < max_requeues)); then
	scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
