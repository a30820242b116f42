package datasets

import (
	"cmp"
	"errors"

	"github.com/starling-learn/starling/datasets/internal/holdout"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// holdOut draws a test set. Each set gets at least one sample, and keeps the order of the file.
func (d *Dataset) holdOut(o Options, all *raw.Samples) (train, test *raw.Samples, err error) {
	fraction := cmp.Or(o.TestFraction, defaultTestFraction)
	if !(fraction > 0 && fraction < 1) {
		return nil, nil, errors.New("the test fraction must be between 0 and 1")
	}
	if all.Len() < 2 {
		return nil, nil, d.blame(errors.New("one sample cannot be split into a training and a test set"))
	}
	if err := all.AllowCopy(); err != nil {
		return nil, nil, d.blame(err)
	}
	trainRows, testRows := splitRows(d.drawTestRows(o, all, fraction))
	train = all.Pick(trainRows)
	test = all.Pick(testRows)
	if byUsers(o, all) {
		d.notef("there is no test set, so %d of the %d users are held out, with %d of the %d samples",
			len(test.Users.Values), len(all.Users.Values), test.Len(), all.Len())
	} else {
		d.notef("there is no test set, so %d of the %d samples are held out", test.Len(), all.Len())
	}
	return train, test, nil
}

// splitRows lists the rows that are not marked, and those that are.
func splitRows(marks []bool) (kept, held []int) {
	for row, marked := range marks {
		if marked {
			held = append(held, row)
		} else {
			kept = append(kept, row)
		}
	}
	return kept, held
}

// strataOf returns each row's class, or the tenth of a regression's targets that it lies in.
func strataOf(all *raw.Samples) []int32 {
	if all.Targets != nil {
		return tenths(all.Targets)
	}
	return all.Labels.Codes
}

// drawTestRows marks the rows to hold out.
func (d *Dataset) drawTestRows(o Options, all *raw.Samples, fraction float64) []bool {
	r := rng.New(o.Seed, "test split")
	if o.firstRules() {
		return holdout.AtRandom(r, all.Len(), fraction)
	}
	strata := strataOf(all)
	if byUsers(o, all) {
		return holdout.ByUsers(r, strata, all.Users.Codes, fraction, spareUsers(o, all))
	}
	if o.User != "" && all.Users.Codes != nil {
		d.notef("no user can be held out whole, as there are %d and training needs as many; so each has rows in both sets, "+
			"and the score says nothing of new users. data.test_path can name other users' rows", len(all.Users.Values))
	}
	return holdout.Stratified(r, strata, fraction)
}

// byUsers reports whether whole users are held out. LEAF's files have users too, but by that benchmark's
// convention each is tested on samples of its own, unless User is set.
func byUsers(o Options, all *raw.Samples) bool {
	return !o.firstRules() && o.User != "" && spareUsers(o, all) > 0
}

// spareUsers returns how many users training can do without.
func spareUsers(o Options, all *raw.Samples) int { return len(all.Users.Values) - max(1, o.MinUsers) }
