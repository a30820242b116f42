#!/bin/sh
# Runs a `starling run` command as one rank of mpirun or mpiexec, which cannot restart a rank themselves.
# If the command is killed, as for lack of memory, it starts again with --resume, up to three times.
#
#   mpirun --enable-recovery --bind-to none --host alpha,beta ./restart.sh starling run my.toml --out runs/my-run
#
# These launchers signal a rank's whole process group, so the command gets its own copy of a stop
# signal. This script only has to outlive it.
stopping=false
trap 'stopping=true' HUP INT TERM USR1

"$@"
status=$?
for restart in 1 2 3; do
	# Above 128 is a death by a signal. The exception is 130, which Starling gives after a stop.
	if $stopping || [ "$status" -le 128 ] || [ "$status" -eq 130 ]; then
		break
	fi
	echo "restart.sh: killed with status $status; restart $restart of 3" >&2
	"$@" --resume
	status=$?
done
exit "$status"
