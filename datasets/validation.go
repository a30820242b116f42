package datasets

import (
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/holdout"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// holdOutValidation moves a share of the training rows to the validation set. It comes after the test set
// is settled, which is therefore the same with any share, and before anything is measured of the training rows.
func (u *unprepared) holdOutValidation(o Options) error {
	if o.Validation == 0 || o.Schema != nil { // a saved model is only tested
		return nil
	}
	if !(o.Validation > 0 && o.Validation < 1) {
		return errors.New("the validation share must be at least 0 and under 1")
	}
	all := u.train
	if err := all.AllowCopy(); err != nil {
		return err
	}
	kept, held := splitRows(u.drawValidationRows(o, all))
	if len(held) == 0 {
		return fmt.Errorf("data.validation has no sample to take, as training needs one of each class and there are "+
			"only %d; add samples, or remove the key", all.Len())
	}
	u.train = all.Pick(kept)
	u.validation = all.Pick(held)
	if o.User != "" && len(all.Users.Values) > 0 {
		u.noteValidationUsers(all)
	}
	return nil
}

// drawValidationRows marks the rows to validate on, or none if none can be spared.
// Every class keeps a training row, so the classes that are found do not depend on the share.
func (u *unprepared) drawValidationRows(o Options, all *raw.Samples) []bool {
	if all.Len() < 2 {
		return nil
	}
	r := rng.New(o.Seed, "validation split")
	strata := strataOf(all)
	usable := func(held []bool) bool { return all.Targets != nil || keepsEveryClass(all, held) }
	if o.User != "" && spareUsers(o, all) > 0 {
		held := holdout.ByUsers(r, strata, all.Users.Codes, o.Validation, spareUsers(o, all))
		if usable(held) {
			return held
		}
	}
	if held := holdout.Stratified(r, strata, o.Validation); usable(held) {
		return held
	}
	return nil
}

func keepsEveryClass(all *raw.Samples, held []bool) bool {
	kept := make([]bool, len(all.Labels.Values))
	for row, class := range all.Labels.Codes {
		if !held[row] {
			kept[class] = true
		}
	}
	lost := func(class int32) bool { return !kept[class] }
	return !slices.ContainsFunc(all.Labels.Codes, lost)
}

// noteValidationUsers says whether the validation rows are those of users that training does not see.
func (u *unprepared) noteValidationUsers(all *raw.Samples) {
	held := u.validation.Users.Values
	if slices.ContainsFunc(held, u.train.Users.Has) {
		u.notef("no user can be spared whole for data.validation, as training needs all %d or their classes; "+
			"so it takes rows of the users that train, and its score says nothing of new users", len(all.Users.Values))
		return
	}
	u.notef("data.validation takes %d of the %d training users, with %d of the %d samples",
		len(held), len(all.Users.Values), u.validation.Len(), all.Len())
}
