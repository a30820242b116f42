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
	held := d.drawTestRows(o, all, fraction)
	var trainRows, testRows []int
	for row, isTest := range held {
		if isTest {
			testRows = append(testRows, row)
		} else {
			trainRows = append(trainRows, row)
		}
	}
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

// drawTestRows marks the rows to hold out.
func (d *Dataset) drawTestRows(o Options, all *raw.Samples, fraction float64) []bool {
	r := rng.New(o.Seed, "test split")
	if o.firstRules() {
		return holdout.AtRandom(r, all.Len(), fraction)
	}
	strata := all.Labels.Codes
	if all.Targets != nil {
		strata = tenths(all.Targets)
	}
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
