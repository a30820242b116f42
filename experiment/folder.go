package experiment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/lrschedule"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/runlog"
)

// topFiles show that a folder holds a run.
var topFiles = []string{runlog.ConfigFile, runlog.SummaryFile, runlog.SettingsFile}

// hasTopFiles reports whether this machine has left any in the folder. One that stands in for machine 0 writes
// that one's config and summary, but only its own settings. So those two do not count beside another's settings.
func (d *draft) hasTopFiles() bool {
	own := d.ownFolder()
	if own.Has(runlog.SettingsFile) {
		return true
	}
	for other := range d.machines {
		if own.Of(other).Has(runlog.SettingsFile) {
			return false
		}
	}
	return slices.ContainsFunc(topFiles, own.Has)
}

func errFolderInUse(dir string) error {
	return fmt.Errorf("%s holds files of an earlier run, or others that this one would replace; "+
		"add --resume to go on with it, or choose another --out", dir)
}

func errOtherConfig(dir, differences string) error {
	return fmt.Errorf("%s cannot be resumed with another config: %s", dir, differences)
}

// inspectFolder refuses a folder that this run must not touch, and finds what it can resume from.
func (r *run) inspectFolder() (h cluster.Holdings, err error) {
	noNodes := !slices.ContainsFunc(r.members, func(m *member) bool { return m.Log.Exists() })
	r.empty = noNodes && !r.hasTopFiles()
	h.Nodes = len(r.savers())
	if !r.Resume && !r.empty {
		return h, errFolderInUse(r.Out)
	}
	if !r.Resume {
		return h, nil
	}
	earlier, err := r.folder.Settings()
	if err == nil {
		err = r.compareWithEarlier(earlier, noNodes)
	}
	if err == nil {
		err = r.findCheckpoints(&h)
	}
	if err != nil || earlier == nil {
		return h, err
	}
	r.earlierRoster = earlier.Sites
	if earlier.Checkpointed != nil {
		r.checkpointed = *earlier.Checkpointed
		// Unaligned nodes need no common round, so only the virtual clock has a reason to go back to the beginning.
		h.Young = !r.checkpointed && (!r.outline.Unaligned || r.clock != nil || len(h.Checkpoints) == 0)
	} else if s := r.folder.Summary(); s != nil { // a run that stopped or ended has saved
		r.checkpointed = s.Rounds > 0 && s.Status != runlog.Failed
	}
	if r.checkpointed && len(h.Checkpoints) == 0 {
		h.Lost = cmp.Or(h.Lost, "the checkpoints that it wrote in "+filepath.Dir(r.members[0].Log.Dir))
	}
	return h, nil
}

func (r *run) findCheckpoints(h *cluster.Holdings) error {
	h.Checkpoints = map[int]int{}
	for _, m := range r.savers() {
		damaged, err := m.Log.FindCheckpoints()
		if err != nil {
			return err
		}
		for _, path := range damaged {
			h.Lost = "an undamaged " + path
			r.notify(path, path+" is damaged, and will not be used")
		}
		rounds := m.Log.Checkpoints()
		if r.outline.Unaligned && len(rounds) > 0 {
			rounds = []int{role.AnyRound}
		}
		for _, round := range rounds {
			h.Checkpoints[round]++
		}
		if m.ID == r.nodes {
			h.Coordinator = m.Log.Checkpoints()
		}
	}
	if len(h.Checkpoints) > 0 {
		return nil
	}
	for _, m := range r.members {
		logged, err := m.Log.LastLogged(r.rounds())
		if err != nil {
			return err
		}
		h.Logged = max(h.Logged, logged)
	}
	return nil
}

func (r *run) compareWithEarlier(earlier *runlog.Settings, noNodes bool) error {
	switch {
	case earlier == nil && (!noNodes || r.folder.Has(runlog.ConfigFile)):
		return fmt.Errorf("%s has no %s, so it is not a run that can be resumed; choose another --out",
			r.Out, runlog.SettingsFile)
	case earlier == nil:
		return nil
	case r.outline.Measurement:
		return fmt.Errorf("a %s run is one measurement, and cannot be resumed; choose another --out", r.config.Mode)
	case r.config.Rounds < earlier.Rounds:
		return mode.Blame(r.config, "rounds", "%s cannot be resumed: rounds is %d here and %d in the earlier run, "+
			"and may only be raised", r.Out, r.config.Rounds, earlier.Rounds)
	}
	// Another key may give other rows, and other rows may give other facts. The cause is to be named, not the effect.
	ours := r.apartFromRoster(r.settings(), earlier)
	withOurFacts := map[string]string{}
	maps.Copy(withOurFacts, earlier.Values)
	maps.Copy(withOurFacts, r.facts())
	if differences(ours, r.apartFromRoster(withOurFacts, earlier), "") == "" {
		if err := r.checkRows(); err != nil {
			return err
		}
	}
	if changed := differences(ours, r.apartFromRoster(earlier.Values, earlier), "in the earlier run"); changed != "" {
		return errOtherConfig(r.Out, changed)
	}
	if err := r.checkBudget(earlier.Rounds); err != nil {
		return err
	}
	if err := lrschedule.CheckLengthening(r.config, earlier.Rounds); err != nil {
		return mode.Blame(r.config, "rounds", "%s cannot be resumed: %v", r.Out, err)
	}
	if !kernel.SameBits(kernel.Path(earlier.Kernel), kernel.Active()) {
		r.notify("kernel", fmt.Sprintf("the earlier run used the %s kernels and this one uses %s, "+
			"so the result will differ in rounding", earlier.Kernel, kernel.Active()))
	}
	return nil
}

// commit takes the folder back to the round that was loaded. It writes settings.json
// first, so that a folder that has anything in it can be resumed.
func (r *run) commit() error {
	if err := r.writeSettings(); err != nil {
		return err
	}
	if len(r.roster) > 0 {
		if err := r.folder.WriteRoster(r.memberRecords()); err != nil {
			return err
		}
	}
	if err := r.writeAgreement(); err != nil {
		return err
	}
	if err := r.setAsideStandIns(); err != nil {
		return err
	}
	for _, folder := range r.topFolders() {
		err := errors.Join(folder.SetAside(runlog.SummaryFile), folder.SetAside(runlog.ReportFile))
		if err == nil {
			err = folder.Write(runlog.ConfigFile, []byte(r.config.TOML()))
		}
		if err != nil {
			return err
		}
	}
	if r.cluster.Gathers() {
		var edges bytes.Buffer
		_, _ = r.work.Graph.WriteTo(&edges) // a Buffer takes every write
		if err := r.folder.Of(0).Write(runlog.GraphFile, edges.Bytes()); err != nil {
			return err
		}
	}
	for _, m := range r.members {
		if err := m.Begin(m.origin); err != nil {
			return err
		}
	}
	if err := r.commitGuards(); err != nil {
		return err
	}
	if r.clock != nil {
		if err := r.clock.Begin(r.clock.origin); err != nil {
			return err
		}
	}
	return r.writeRows()
}

// setAsideStandIns deals with what this machine wrote when it stood in for one that has never used the folder.
// A report would take that for this run's. A machine that joins leaves it, as the stand-in may be at work.
func (r *run) setAsideStandIns() error {
	if r.origin.Rejoin || r.origin.Alone || !r.folder.Has(runlog.SummaryFile) {
		return nil
	}
	for machine := range r.machines {
		theirs := r.folder.Of(machine)
		if !theirs.Has(runlog.ConfigFile) || theirs.Has(runlog.SettingsFile) {
			continue
		}
		err := theirs.SetAside(runlog.SummaryFile)
		if machine == 0 {
			err = errors.Join(err, theirs.Write(runlog.ConfigFile, []byte(r.config.TOML())))
		} else { // the roster has moved that site since
			err = errors.Join(err, theirs.SetAside(runlog.ConfigFile))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// topFolders returns the machines whose top-level files this one writes: its own, and 0's if it stands in for that one.
func (r *run) topFolders() []*runlog.Folder {
	if r.Machine > 0 && r.cluster.Gathers() {
		return []*runlog.Folder{r.folder.Of(0), r.folder}
	}
	return []*runlog.Folder{r.folder}
}

func (r *run) writeSettings() error {
	return r.folder.WriteJSON(runlog.SettingsFile, runlog.Settings{
		Format: runlog.Format, Rounds: r.config.Rounds, Kernel: string(kernel.Active()), Values: r.settings(),
		Checkpointed: &r.checkpointed, Sites: r.memberRecords(),
	})
}

// markCheckpointed records that a resume must no longer start from the beginning.
func (r *run) markCheckpointed() error {
	if r.checkpointed || r.killed() {
		return nil
	}
	r.checkpointed = true
	return r.writeSettings()
}

// markWhenWorthKeeping calls markCheckpointed when the time has come, unless stop is called first.
func (r *run) markWhenWorthKeeping(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var marker sync.WaitGroup
	marker.Go(func() {
		if r.cluster.AwaitWorthKeeping(ctx) != nil {
			return
		}
		if err := r.markCheckpointed(); err != nil {
			r.abort(err)
		}
	})
	return func() {
		cancel()
		marker.Wait()
	}
}
