package datasets

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// A column in another unit, such as mg/dL among mmol/L, loads without an error and spoils the model.
// This file finds such columns by how far they lie from the given scaling, or from the other sites.

const (
	// farOff is the distance in deviations that is suspect by itself. Pounds among kilograms lie about 6 off.
	farOff = 5
	// Values in a larger unit crowd near 0, which may be few deviations away. So a smaller
	// distance is suspect too, if the column is also this many times narrower.
	nearlyOff, narrower = 2, 10
	// enoughValues is the fewest whose deviation is gone by.
	enoughValues = 10
	// maxWarnings bounds those of one file, or of one site. The furthest columns come first.
	maxWarnings = 3
)

// distanceFrom returns how many of the usual deviations the numbers lie from the usual mean, or 0 if that is not suspect.
func (s spread) distanceFrom(mean, deviation float64) float64 {
	distance := math.Abs(s.Mean-mean) / deviation
	narrow := s.Count >= enoughValues && s.Variance > 0 && narrower*s.deviation() < deviation
	if s.Count > 0 && (distance >= farOff || distance >= nearlyOff && narrow) {
		return distance
	}
	return 0
}

// oddity is a suspect column.
type oddity struct {
	distance float64
	text     string
}

// warnings words the worst oddities as notes, which start with "warning: ".
func warnings(oddities []oddity) (notes []string) {
	slices.SortStableFunc(oddities, func(a, b oddity) int { return cmp.Compare(b.distance, a.distance) })
	for _, odd := range oddities[:min(len(oddities), maxWarnings)] {
		notes = append(notes, "warning: "+odd.text)
	}
	if rest := len(oddities) - len(notes); rest > 0 {
		notes[len(notes)-1] += fmt.Sprintf(" (and likewise for %d more)", rest)
	}
	return notes
}

// roughly keeps one digit, which is all that a distance from a rough deviation is good for.
func roughly(x float64) float64 {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.1g", x), 64)
	return rounded
}

// noteScaling tells the user if data.mean and data.std do not fit a table's training rows.
func (d *Dataset) noteScaling(o Options, fields []raw.Field, spreads []spread) {
	if !o.scalesTables() {
		if len(o.Mean) > 0 || len(o.Std) > 0 {
			d.notef("a table takes data.mean and data.std only together, so the training rows' own are used")
		}
		return
	}
	var oddities []oddity
	at := 0 // the column's first feature
	for i, c := range d.Schema.Columns {
		mean, std := d.Schema.Mean[at], d.Schema.Std[at]
		at += max(1, len(c.Categories))
		distance := spreads[i].distanceFrom(float64(mean), float64(std))
		if distance > 0 && !fields[i].IsCategorical() {
			oddities = append(oddities, oddity{distance, fmt.Sprintf(
				"%s: the column %.40q lies about %v deviations off, so its unit may differ: its mean is %.4g, "+
					"but data.mean is %v and data.std %v", d.Source, c.Name, roughly(distance), spreads[i].Mean, mean, std)})
		}
	}
	d.Notes = append(d.Notes, warnings(oddities)...)
}

// scaleTargets sets the scaling of a regression's targets: the given one, or the training rows' own.
func (d *Dataset) scaleTargets(o Options, train *raw.Samples) error {
	own := spreadOf(train.Targets)
	if o.Target == nil {
		d.Schema.Target = targetScaling(own)
		return nil
	}
	if !o.Target.valid() {
		return fmt.Errorf("data.target_mean must be finite and data.target_std above 0, and they are %v and %v",
			o.Target.Mean, o.Target.Std)
	}
	d.Schema.Target = new(*o.Target)
	if distance := own.distanceFrom(o.Target.Mean, o.Target.Std); distance > 0 {
		d.notef("warning: %s: the target lies about %v deviations off, so its unit may differ: its mean is %.4g, "+
			"but data.target_mean is %v and data.target_std %v",
			d.Source, roughly(distance), own.Mean, o.Target.Mean, o.Target.Std)
	}
	return nil
}

func (t Target) valid() bool {
	return math.Abs(t.Mean) <= math.MaxFloat64 && t.Std > 0 && t.Std <= math.MaxFloat64 // false for NaN
}

// oddSites finds the sites whose numbers in one column lie far from the others', and adds them to found, by site.
//
// The pooled deviation is no measure for that, since an odd site inflates it: the larger of two is never
// more than one such deviation off. So the sites are compared with the one whose mean is the median.
func oddSites(found map[int][]oddity, column string, bySite []spread) {
	var typical []int
	for site, s := range bySite {
		if s.Count >= enoughValues && s.Variance > 0 {
			typical = append(typical, site)
		}
	}
	if typical == nil {
		return
	}
	slices.SortStableFunc(typical, func(a, b int) int { return cmp.Compare(bySite[a].Mean, bySite[b].Mean) })
	middle := typical[(len(typical)-1)/2]
	for site, s := range bySite {
		if distance := s.distanceFrom(bySite[middle].Mean, bySite[middle].deviation()); distance > 0 {
			found[site] = append(found[site], oddity{distance, fmt.Sprintf(
				"at site %d, %s lies about %v deviations off that of site %d, so its unit may differ",
				site, column, roughly(distance), middle)})
		}
	}
}
