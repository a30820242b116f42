package report

import (
	"fmt"
)

// listedRun is a run, with the cell that it is listed under.
type listedRun struct {
	*run
	cell *group
}

func runsOf(cells []*group) (runs []listedRun) {
	for _, g := range cells {
		for _, r := range g.runs {
			runs = append(runs, listedRun{r, g})
		}
	}
	return runs
}

// outcome is the status, with a divergence told from other failures.
func (r *run) outcome() string {
	if r.summary.Diverged() {
		return "diverged"
	}
	return r.status()
}

const maxListedRuns = 500

// runTable has a line for each run. For a paper it has only those that are compared, and not their folders and errors.
func (c *comparison) runTable(forPaper bool) *table {
	runs := runsOf(c.shown)
	caption := ""
	if !forPaper {
		runs = runsOf(c.shownCells())
	}
	if !forPaper && len(runs) > maxListedRuns {
		caption = fmt.Sprintf("The first %d of %d runs. The table runs.csv has all.", maxListedRuns, len(runs))
		runs = runs[:maxListedRuns]
	}
	if len(runs) == 0 {
		return nil
	}
	t := tableOf(runs)
	t.Caption = caption
	summed := func(head string, cell func(listedRun) string) {
		t.column(head, func(r listedRun) string {
			if r.summary == nil {
				return absent
			}
			return cell(r)
		})
	}
	if !forPaper {
		t.column("folder", func(r listedRun) string { return r.name })
	}
	t.column("setting", func(r listedRun) string { return r.cell.label })
	for _, key := range tunedKeys(c.cells) {
		t.column(Printable(c.namer.key(key)), func(r listedRun) string { return Printable(r.cell.value(key)) })
	}
	t.column("seed", func(r listedRun) string { return r.settings["seed"] })
	t.column("status", listedRun.outcome)
	for _, s := range c.scores {
		summed(s.heading(c.view), func(r listedRun) string {
			if v := s.final(r.run); v != nil {
				return s.text(Estimate{N: 1, Mean: *v})
			}
			return absent
		})
	}
	summed("rounds", func(r listedRun) string { return RoundsDone(r.summary) })
	if forPaper {
		summed("bytes per node", func(r listedRun) string { return size(r.nodeBytes()) })
		return t.table
	}
	summed("bytes", func(r listedRun) string { return size(float64(r.summary.BytesSent)) })
	summed(secondsWords(clockName(c.shown...)), func(r listedRun) string { return fmt.Sprintf("%.1f", r.summary.Seconds) })
	summed("error", func(r listedRun) string { return r.summary.Error })
	return t.table
}
