package holdout

import (
	"math/rand/v2"
	"slices"
)

// ByUsers marks all the rows of some users: at least one, and no more than most, which must be fewer than there are.
//
// Users come up in random order, and each is taken if that brings the strata's held shares nearer to the fraction.
// A stratum that few users have may then have no test row. It gets one of them, if the test set stays within
// twice its size. No user is taken who has a stratum's last training rows, unless every user does.
func ByUsers(r *rand.Rand, strata, users []int32, fraction float64, most int) []bool {
	parts := partsOfUsers(strata, users)
	order := r.Perm(len(parts))
	d := draw{fraction: fraction, sizes: count(strata), taken: make([]bool, len(parts))}
	d.held = make([]int, len(d.sizes))
	for _, user := range order {
		if d.users < most && d.spares(parts[user]) && d.comesNearer(parts[user]) {
			d.take(user, parts[user])
		}
	}
	rows := count(users)
	limit := 2 * size(len(strata), fraction)
	for _, user := range order {
		fits := !d.taken[user] && d.users < most && d.rows+rows[user] <= limit
		if fits && d.spares(parts[user]) && slices.ContainsFunc(parts[user], d.untested) {
			d.take(user, parts[user])
		}
	}
	if d.users == 0 {
		user := d.lastResort(order, parts, rows)
		d.take(user, parts[user])
	}
	held := make([]bool, len(users))
	for row, user := range users {
		held[row] = d.taken[user]
	}
	return held
}

// part is a user's rows of one stratum.
type part struct{ stratum, rows int }

// partsOfUsers returns each user's parts, in order of stratum.
func partsOfUsers(strata, users []int32) [][]part {
	pairs := make([]int64, len(users))
	for row, user := range users {
		pairs[row] = int64(user)<<32 | int64(strata[row])
	}
	slices.Sort(pairs)
	parts := make([][]part, slices.Max(users)+1)
	for i, pair := range pairs {
		own := &parts[pair>>32]
		if i == 0 || pair != pairs[i-1] {
			*own = append(*own, part{stratum: int(int32(pair))})
		}
		(*own)[len(*own)-1].rows++
	}
	return parts
}

// draw is a test set in the making.
type draw struct {
	fraction    float64
	sizes, held []int  // rows by stratum: all, and those taken
	taken       []bool // by user
	users, rows int    // taken so far
}

func (d *draw) take(user int, parts []part) {
	d.taken[user] = true
	d.users++
	for _, p := range parts {
		d.held[p.stratum] += p.rows
		d.rows += p.rows
	}
}

func (d *draw) untested(p part) bool { return d.held[p.stratum] == 0 }

// spares reports whether every stratum would keep a training row without these parts.
func (d *draw) spares(parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool { return d.held[p.stratum]+p.rows == d.sizes[p.stratum] })
}

// comesNearer reports whether taking these parts lowers the sum over the strata of (held − wanted)²/size.
// Dividing by the size once, and not twice, keeps the whole test set near its size when some strata are tiny.
func (d *draw) comesNearer(parts []part) bool {
	change := 0.0
	for _, p := range parts {
		size := float64(d.sizes[p.stratum])
		before := float64(d.held[p.stratum]) - float64(d.fraction*size) // conversions keep products from being fused
		after := before + float64(p.rows)
		change += (float64(after*after) - float64(before*before)) / size
	}
	return change < 0
}

// lastResort returns the user with the fewest rows, of those that can be spared if there are any.
func (d *draw) lastResort(order []int, parts [][]part, rows []int) int {
	candidates := slices.DeleteFunc(slices.Clone(order), func(user int) bool { return !d.spares(parts[user]) })
	if len(candidates) == 0 {
		candidates = order
	}
	return slices.MinFunc(candidates, func(a, b int) int { return rows[a] - rows[b] })
}
