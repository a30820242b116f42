package sweep

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Several processes may share a sweep's folder, each with a part of the runs. Three kinds of lock keep them apart:
//
//   - The hold lasts as long as the process. A whole sweep has it alone, and parts share it.
//   - The gate is held briefly, to take the hold and to write the plan and the tables.
//   - A part locks each run while it works on it, since another may have been given the same one.
//
// Some cluster file systems have no locks. That is an error to flock, and no reason to refuse the sweep.
// Lock files stay: removing one would let two processes lock different files.
const (
	holdFile = ".lock-0" // as that of a run, which is kept out too
	locksDir = ".locks"
)

func (s *Sweep) lockFile(name ...string) *flock.Flock {
	return flock.New(filepath.Join(s.options.Out, filepath.Join(name...)), flock.SetPermissions(0o666))
}

// inGate calls do while no other process is in the gate.
func (s *Sweep) inGate(do func() error) error {
	if err := os.MkdirAll(filepath.Join(s.options.Out, locksDir), 0o777); err != nil {
		return textfile.Blame(s.options.Out, err)
	}
	gate := s.lockFile(locksDir, "gate")
	defer gate.Close()
	_ = gate.Lock()
	return do()
}

// claim takes the hold. The first process to come makes the folder ready, and later ones must have the same plan.
// It is called in the gate.
func (s *Sweep) claim() error {
	out := s.options.Out
	record := filepath.Join(out, locksDir, "plan")
	fingerprint := s.fingerprint()
	s.hold = s.lockFile(holdFile)
	alone, err := s.hold.TryLock()
	alone = alone || err != nil
	inUse := fmt.Errorf("%s is in use by another sweep; wait for it, or choose another --out, "+
		"or give each process its own --part", out)
	if s.options.Parts > 0 {
		_ = s.hold.Unlock() // nobody can come in between, as this is the gate
		if shared, err := s.hold.TryRLock(); err == nil && !shared {
			return inUse
		}
	} else if !alone {
		return inUse
	}
	if !alone {
		if theirs, _ := os.ReadFile(record); string(theirs) != fingerprint {
			return fmt.Errorf("%s is in use by the parts of a sweep with other runs or choices; "+
				"give all parts the same study and flags, or wait for those to end", out)
		}
		return nil
	}
	if err := s.reopenShort(); err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(record, []byte(fingerprint)); err != nil {
		return err
	}
	p, _ := s.tunedPlan() // New has refused runs that lack a score
	return s.write(p)
}

// fingerprint is the same for processes that would do the same runs, and make the same tables of them.
func (s *Sweep) fingerprint() string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(s.plan()) // its numbers have been checked to be finite
	for _, j := range s.jobs {
		fmt.Fprintln(hash, j.text)
	}
	return fmt.Sprintf("%x\n", hash.Sum(nil))
}

// lockRun reports false if another process is at work on a job.
func (s *Sweep) lockRun(j *job) (release func(), free bool) {
	if s.options.Parts == 0 {
		return func() {}, true
	}
	hash := sha256.Sum256([]byte(j.folder))
	lock := s.lockFile(locksDir, fmt.Sprintf("run-%x", hash[:8]))
	held, err := lock.TryLock()
	return func() { _ = lock.Close() }, held || err != nil
}

// Close lets other sweeps use the folder.
func (s *Sweep) Close() {
	if s.hold != nil {
		_ = s.hold.Close()
	}
}
