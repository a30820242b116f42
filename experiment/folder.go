package experiment

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/starling-learn/starling/internal/cluster"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/runlog"
)

// inspectFolder refuses a folder that this run must not touch, and finds what it can resume from.
func (r *run) inspectFolder() (h cluster.Holdings, err error) {
	fresh := !slices.ContainsFunc(r.members, func(m *member) bool { return m.Log.Exists() })
	if r.Resume {
		err = r.compareWithEarlier(fresh)
	} else if !fresh || r.folder.Has(runlog.ConfigFile) || r.folder.Has(runlog.SummaryFile) || r.folder.Has(runlog.SettingsFile) {
		err = fmt.Errorf("%s holds files of an earlier run, or others that this one would replace; "+
			"add --resume to go on with it, or choose another --out", r.Out)
	}
	if err != nil {
		return h, err
	}
	var lists [][]int
	for _, m := range r.members {
		damaged, err := m.Log.FindCheckpoints()
		if err != nil {
			return h, err
		}
		for _, path := range damaged {
			h.Lacks = "an undamaged " + path
			r.notify(path, path+" is damaged, and will not be used")
		}
		if !m.Log.Exists() {
			h.Lacks = cmp.Or(h.Lacks, m.Log.Dir)
		}
		lists, h.Saved = append(lists, m.Log.Checkpoints()), h.Saved || len(damaged)+len(m.Log.Checkpoints()) > 0
	}
	h.Checkpoints = cluster.Common(lists)
	return h, nil
}

func (r *run) compareWithEarlier(fresh bool) error {
	earlier, err := r.folder.Settings()
	switch {
	case err != nil:
		return err
	case earlier == nil && (!fresh || r.folder.Has(runlog.ConfigFile)):
		return fmt.Errorf("%s has no %s, so it is not a run that can be resumed; choose another --out", r.Out, runlog.SettingsFile)
	case earlier == nil:
		return nil
	case r.config.Mode == "coded-serve":
		return errors.New("a coded-serve run is one measurement, and cannot be resumed; choose another --out")
	case r.config.Rounds < earlier.Rounds:
		return r.blame("rounds", "%s cannot be resumed: rounds is %d here and %d in the earlier run, and may only be raised", r.Out, r.config.Rounds, earlier.Rounds)
	}
	if changed := differences(r.settings(), earlier.Values, "in the earlier run"); changed != "" {
		return fmt.Errorf("%s cannot be resumed with another config: %s", r.Out, changed)
	}
	if !kernel.SameBits(kernel.Path(earlier.Kernel), kernel.Active()) {
		r.notify("kernel", fmt.Sprintf("the earlier run used the %s kernels and this one uses %s, so the result will differ in rounding", earlier.Kernel, kernel.Active()))
	}
	return nil
}

// writeTopFiles comes before the nodes' folders are made, and settings.json first, so that
// a folder that has anything in it can be resumed.
func (r *run) writeTopFiles() error {
	settings := runlog.Settings{Format: runlog.Format, Rounds: r.config.Rounds, Kernel: string(kernel.Active()), Values: r.settings()}
	if err := r.folder.WriteJSON(runlog.SettingsFile, settings); err != nil {
		return err
	}
	for _, outdated := range []string{runlog.SummaryFile, runlog.ReportFile} {
		if err := os.Remove(r.folder.Path(outdated)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if err := r.folder.Write(runlog.ConfigFile, []byte(r.config.TOML())); err != nil || r.Machine > 0 {
		return err
	}
	var edges bytes.Buffer
	_, _ = r.pattern.graph.WriteTo(&edges) // a Buffer takes every write
	return r.folder.Write(runlog.GraphFile, edges.Bytes())
}
