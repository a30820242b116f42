package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheMachineComesFromTheLauncher(t *testing.T) {
	for want, env := range map[string]string{
		"2 <nil>":                          "SLURM_PROCID=2 SLURM_NTASKS=3",
		"1 <nil>":                          "SLURM_PROCID=0 SLURM_NTASKS=1 OMPI_COMM_WORLD_RANK=1",
		"0 <nil>":                          "PMI_RANK=0",
		"3 <nil>":                          "JOB_COMPLETION_INDEX=3",
		"0 the launcher started 5 process": "PMI_RANK=0 PMI_SIZE=5",
	} {
		t.Run(env, func(t *testing.T) {
			for assignment := range strings.FieldsSeq(env) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			if got := fmt.Sprintln(machineFromLauncher(3)); !strings.HasPrefix(got, want) {
				t.Errorf("got %s", got)
			}
		})
	}
}
