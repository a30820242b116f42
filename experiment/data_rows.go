package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/runlog"
)

// Private files have no fingerprint among the settings, since those go to the other machines.
// Each node's folder keeps its own, by which a resume notices that the rows have changed.

// howToGoOn ends a refusal of changed rows.
const howToGoOn = "put the earlier rows back, or train on the new ones in a new run: " +
	"choose another --out on all machines, and set model.init to go on from a saved model"

// privateRows describes the samples of one node.
type privateRows struct {
	trainFile, testFile string
	train, test         string // fingerprints; a coordinator has none for training
}

func describeRows(o datasets.Options, set *datasets.Dataset) privateRows {
	training := datasets.Dataset{Train: set.Train, Test: new(datasets.Set), Validation: set.Validation}
	return privateRows{
		trainFile: o.Path, testFile: cmp.Or(o.TestPath, o.Path),
		train: training.Fingerprint()[:mode.FingerprintLength], test: fingerprintOf(set.Test),
	}
}

func fingerprintOf(set *datasets.Set) string {
	alone := datasets.Dataset{Train: set, Test: new(datasets.Set)}
	return alone.Fingerprint()[:mode.FingerprintLength]
}

// changedFile names the file whose rows are not the earlier ones, or returns "".
func (r privateRows) changedFile(earlier *runlog.Rows) string {
	switch {
	case earlier == nil || r.train == earlier.Train && r.test == earlier.Test:
		return ""
	case r.train == earlier.Train:
		return r.testFile
	case r.test == earlier.Test || r.testFile == r.trainFile:
		return r.trainFile
	}
	// Either file can change both sets, through the scaling or a new category.
	return r.trainFile + " or " + r.testFile
}

// compareRows returns an error that names the file, if a node's rows are not those that a run folder was made with.
func compareRows(rows map[int]privateRows, where placement, dir string) error {
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		earlier, err := runlog.NewNode(dir, where.folderName(id)).Rows()
		if err != nil {
			return err
		}
		if file := rows[id].changedFile(earlier); file != "" {
			return fmt.Errorf("the rows of %s have %w", file, errRowsChanged)
		}
	}
	return nil
}

var errRowsChanged = errors.New("changed since the earlier run")

// checkRows refuses to resume with other rows.
func (r *run) checkRows() error {
	err := compareRows(r.task.rows, r.placement, r.Out)
	if errors.Is(err, errRowsChanged) {
		return fmt.Errorf("%s cannot be resumed: %w; %s", r.Out, err, howToGoOn)
	}
	return err
}

func (r *run) writeRows() error {
	for _, m := range r.members {
		if rows, private := r.task.rows[m.ID]; private {
			if err := m.Log.WriteRows(rows.train, rows.test); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkFinishedRows refuses a sweep's finished run whose private rows have changed since.
func checkFinishedRows(ctx context.Context, config *configs.Config, o Options) error {
	if stored, err := runlog.NewNode(o.Out, 0).Rows(); stored == nil || err != nil {
		return err
	}
	_, err := await(ctx, func() (struct{}, error) {
		// Files that cannot be read stop the runs that are left, and not the table of those that are done.
		d, err := newDraft(config, o, nil)
		if err != nil || d.readData() != nil {
			return struct{}{}, nil
		}
		_, info, err := loadLocal(d.config, d.placement)
		if err != nil {
			return struct{}{}, nil
		}
		return struct{}{}, compareRows(info.rows, d.placement, o.Out)
	}, nil)
	if errors.Is(err, errRowsChanged) {
		return fmt.Errorf("%s holds a finished run, and %w; put the earlier rows back, or choose another --out", o.Out, err)
	}
	return err
}
