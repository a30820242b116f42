package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/analysis/studies"
)

// overrides is the --set flag.
type overrides []string

func (o *overrides) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(o), "set", nil,
		"override a config key, as in `key=value`; may be repeated")
}

func (o *overrides) apply(config *configs.Config) error {
	for _, assignment := range *o {
		if err := config.Set(assignment); err != nil {
			return err
		}
	}
	return nil
}

// touches reports whether a key with the prefix is set.
func (o *overrides) touches(prefix string) bool {
	return slices.ContainsFunc(*o, func(assignment string) bool { return strings.HasPrefix(assignment, prefix) })
}

// load reads the config that the arguments name, or the quickstart, and applies the overrides.
func (o *overrides) load(args []string) (*configs.Config, error) {
	config, err := configs.Load(configName(args))
	if _, isStudy := studies.Text(configName(args)); isStudy && err != nil {
		return nil, fmt.Errorf("%s is a study, and the config of one run is needed here; try `starling sweep %[1]s --out runs/%[1]s`",
			configName(args))
	}
	if err != nil {
		return nil, err
	}
	return config, o.apply(config)
}

func configName(args []string) string {
	if len(args) == 0 {
		return "quickstart"
	}
	return args[0]
}

// launcher names the variables that hold a process's rank and the number of processes.
type launcher struct{ rank, size string }

// launchers has MPI first, because mpirun within a Slurm job leaves that job's own variables set.
var launchers = []launcher{
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_RANK", "PMI_SIZE"},
	{"SLURM_PROCID", "SLURM_NTASKS"},
	{"JOB_COMPLETION_INDEX", ""},
}

// machineFromLauncher returns this process's index among a cluster's machines.
func machineFromLauncher(machines int) (int, error) {
	for _, names := range launchers {
		text, set := os.LookupEnv(names.rank)
		if !set {
			continue
		}
		if size := os.Getenv(names.size); size != "" && size != strconv.Itoa(machines) {
			return 0, fmt.Errorf("the launcher started %s processes (%s), but cluster.machines lists %d",
				size, names.size, machines)
		}
		rank, err := strconv.Atoi(text)
		if err != nil {
			return 0, fmt.Errorf("%s is %q, not a number", names.rank, text)
		}
		return rank, nil
	}
	return 0, fmt.Errorf("cluster.machines lists %d machines; say which one this is with --machine 0 to %d, "+
		"or start it with mpirun, srun or an indexed Job", machines, machines-1)
}

func printJSON(w io.Writer, v any) error { return json.NewEncoder(w).Encode(v) }
