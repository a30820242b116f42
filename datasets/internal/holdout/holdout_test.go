package holdout

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func source(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

// skewed draws numbers below n, of which the high ones are rare, and numbers them without gaps.
func skewed(r *rand.Rand, rows, n int) []int32 {
	codes := map[int]int32{}
	drawn := make([]int32, rows)
	for row := range drawn {
		value := int(math.Pow(r.Float64(), 3) * float64(n))
		if _, seen := codes[value]; !seen {
			codes[value] = int32(len(codes))
		}
		drawn[row] = codes[value]
	}
	return drawn
}

// heldOf counts the held rows by their numbers.
func heldOf(numbers []int32, held []bool) (counts []int, total int) {
	counts = make([]int, slices.Max(numbers)+1)
	for row, isHeld := range held {
		if isHeld {
			counts[numbers[row]]++
			total++
		}
	}
	return counts, total
}

func TestEveryStratumGivesItsShareAndKeepsARow(t *testing.T) {
	for seed := range 500 {
		r := source(seed)
		rows := 2 + r.IntN(300)
		strata := skewed(r, rows, 1+r.IntN(12))
		fraction := 0.01 + 0.98*r.Float64()
		sizes := count(strata)
		held, total := heldOf(strata, Stratified(r, strata, fraction))
		if total == 0 || total == rows {
			t.Fatalf("seed %d: %d of %d rows are held", seed, total, rows)
		}
		if len(sizes) == rows {
			continue
		}
		roomForAll := float64(len(sizes)) <= fraction*float64(rows)
		for s, size := range sizes {
			untested := roomForAll && size > 1 && held[s] == 0
			if math.Abs(float64(held[s])-fraction*float64(size)) >= 1 || held[s] == size || untested {
				t.Fatalf("seed %d: at %v, %v of %v are held", seed, fraction, held, sizes)
			}
		}
	}
}

func TestManySmallStrataDoNotSwellTheTestSet(t *testing.T) {
	strata := make([]int32, 200)
	for row := range strata {
		strata[row] = int32(row / 2)
	}
	if _, total := heldOf(strata, Stratified(source(1), strata, 0.2)); total != 40 {
		t.Errorf("%d of 200 rows are held", total)
	}
}

func TestUsersAreHeldWhole(t *testing.T) {
	for seed := range 500 {
		r := source(seed)
		rows := 50 + r.IntN(300)
		strata := skewed(r, rows, 1+r.IntN(5))
		users := skewed(r, rows, 5+r.IntN(60))
		sizes := count(users)
		most := 1 + r.IntN(len(sizes)-1)
		held, _ := heldOf(users, ByUsers(r, strata, users, 0.05+0.9*r.Float64(), most))
		taken := 0
		for user, size := range sizes {
			if held[user] == size {
				taken++
			} else if held[user] > 0 {
				t.Fatalf("seed %d: %d of user %d's %d rows are held", seed, held[user], user, size)
			}
		}
		if taken < 1 || taken > most {
			t.Fatalf("seed %d: %d users are held, and %d may be", seed, taken, most)
		}
	}
}

func TestUsersAreStratifiedToo(t *testing.T) {
	// Of 100 users with 4 rows each, 10 have class 1 and 2 have class 2.
	var strata, users []int32
	for user, class := range slices.Concat(make([]int32, 88), slices.Repeat([]int32{1}, 10), []int32{2, 2}) {
		strata = append(strata, class, class, class, class)
		users = append(users, slices.Repeat([]int32{int32(user)}, 4)...)
	}
	for seed := range 50 {
		held, _ := heldOf(strata, ByUsers(source(seed), strata, users, 0.2, 99))
		if !slices.Equal(held, []int{4 * 18, 4 * 2, 4 * 1}) {
			t.Fatalf("seed %d: the classes have %v test rows", seed, held)
		}
	}
}

// Stored runs are resumed and scored on the rows that these draws give.
func TestTheDrawsNeverChange(t *testing.T) {
	strata := skewed(source(1), 40, 3)
	users := skewed(source(2), 40, 15)
	for name, c := range map[string]struct {
		held []bool
		want []int
	}{
		"at random":  {AtRandom(source(3), 40, 0.2), []int{1, 4, 7, 10, 18, 21, 25, 28}},
		"stratified": {Stratified(source(3), strata, 0.2), []int{1, 2, 4, 8, 12, 18, 19, 30}},
		"by users":   {ByUsers(source(3), strata, users, 0.2, 10), []int{5, 6, 10, 12, 17, 18, 19, 28, 31, 32, 34, 36}},
	} {
		var rows []int
		for row, isHeld := range c.held {
			if isHeld {
				rows = append(rows, row)
			}
		}
		if !slices.Equal(rows, c.want) {
			t.Errorf("%s: %#v", name, rows)
		}
	}
}
