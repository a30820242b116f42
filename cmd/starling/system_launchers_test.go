//go:build linux && system

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

// launched shows its rounds by its checkpoints, and is slow enough to be stopped in the middle.
const launched = `rounds = 1000000
model.name = "linear"
train.steps = 1
eval.every = 0
log.checkpoint_every = 5
network.latency = "20ms"
network.timeout = "3s"
`

func repositoryPath(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(repositoryPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// isolated returns the command that runs another in a new network namespace, and kills what is left there in the end.
func isolated(t *testing.T) []string {
	namespace := newNamespace(t)
	t.Cleanup(func() { _ = exec.Command("sh", "-c", "kill -KILL $(ip netns pids "+namespace+")").Run() })
	return []string{"ip", "netns", "exec", namespace}
}

// pidOf returns the process that holds the run folder as a machine.
func (s *site) pidOf(machine int) (pid int) {
	s.Helper()
	text, _ := os.ReadFile(filepath.Join(s.dir, "out", fmt.Sprintf(".lock-%d.holder", machine)))
	if _, err := fmt.Sscanf(string(text), "process %d", &pid); err != nil {
		s.Fatalf("machine %d is held by %q: %v", machine, text, err)
	}
	return pid
}

func (s *site) sigkill(pid int) {
	s.Helper()
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		s.Fatal(err)
	}
}

func TestSystemTheDocumentedMpirunOutlivesItsRanks(t *testing.T) {
	documented := regexp.MustCompile(`# Open MPI 4\n(mpirun .*) --host \S+ \./restart.sh starling run`)
	match := documented.FindStringSubmatch(repositoryFile(t, "docs/launchers.md"))
	if match == nil {
		t.Fatal("docs/launchers.md has no command for Open MPI 4")
	}
	s := siteAt(t, launched+"nodes = 3\n", []string{"localhost:7000", "localhost:7100", "localhost:7200"})
	mpirun := slices.Concat(isolated(t), strings.Fields(match[1]+" --allow-run-as-root --oversubscribe -np 3"))
	p := launch(t, s.dir, append(mpirun, repositoryPath(t, "deploy/restart.sh")), "run", "run.toml", "--out", "out")

	s.awaitRound(p, 1, 5)
	s.sigkill(s.pidOf(1))
	p.awaitText("restart 1 of 3")
	s.awaitRound(p, 1, s.saved(0)+20)

	// The whole rank goes, with the script that would restart it.
	group, err := syscall.Getpgid(s.pidOf(2))
	if err != nil || group == syscall.Getpgrp() {
		t.Fatalf("rank 2 has no process group of its own: %v", err)
	}
	s.sigkill(-group)
	s.awaitRound(p, 0, s.saved(0)+20)

	p.signal(syscall.SIGUSR1)
	p.expect(0, "interrupted by SIGUSR1") // with this command, mpirun hides its ranks' statuses
	summary := s.summary()
	if summary.Status != runlog.Interrupted || s.saved(0) != summary.Rounds || s.saved(1) != summary.Rounds {
		t.Fatalf("saved %d and %d, with summary %+v", s.saved(0), s.saved(1), summary)
	}
	if !slices.Equal(summary.MissingMachines, []int{2}) || summary.Nodes[1].Rejoined != 1 {
		t.Errorf("summary %+v", summary)
	}
}

// slurmStandIns play a Slurm of one node. As with its cgroup plugin, a signal reaches only the task's first process.
var slurmStandIns = map[string]string{
	"srun":     `while [ "${1#--}" != "$1" ]; do shift; done; echo $$ >task; SLURM_PROCID=0 exec "$@"`,
	"scancel":  `kill -"${1#--signal=}" "$(cat task)"`,
	"scontrol": `if [ "$1" = show ]; then echo 127.0.0.1; else echo "scontrol $*" >&2; fi`,
}

func TestSystemTheSbatchScriptRestartsSavesAndRequeues(t *testing.T) {
	s := siteAt(t, launched+"nodes = 2\n", nil)
	bin := t.TempDir()
	for name, script := range slurmStandIns {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	// launch puts the binary's path after the wrapper, which makes it `starling` and then runs the script.
	sbatch := append(isolated(t), "env", "PATH="+bin+":"+os.Getenv("PATH"), "SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=one",
		"sh", "-c", `ln -sf "$0" `+bin+`/starling && exec bash "$@"`)
	submit := func() *process {
		return launch(t, s.dir, sbatch, repositoryPath(t, "deploy/starling.sbatch"), "run.toml", "out")
	}

	p := submit()
	s.awaitRound(p, 0, 10)
	s.sigkill(s.pidOf(0))
	p.awaitText("resuming after round")
	s.awaitRound(p, 0, s.saved(0)+10)
	p.signal(syscall.SIGUSR1) // the warning of the time limit
	p.expect(130, "was killed with status 137", "scontrol requeue 7")
	s.expectSavedStop()

	stopped := s.summary().Rounds
	p = submit()
	s.awaitRound(p, 0, stopped+10)
	p.signal(syscall.SIGTERM) // a cancelled job's script and tasks each get one
	shell(t, "cd %s && %s/scancel --signal=TERM", s.dir, bin)
	p.expect(130, fmt.Sprint("resuming after round ", stopped))
	s.expectSavedStop()
	if strings.Contains(p.stderr.String(), "requeue") {
		t.Errorf("a cancelled job requeued itself:\n%s", p.stderr)
	}
}
