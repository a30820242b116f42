package datasets

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// maxListed bounds the problems in a refusal, and each kind of note.
const maxListed = 12

// Agree pools the results of Site.Totals, which are indexed by site. Its schema is what one file with all
// their rows would give, to rounding, and what o sets still holds. Sites are added in order, so the same
// totals give the same bits anywhere. An entry is nil for a site that takes no part.
//
// If provisional is set, the sites that are absent will yet take part. What only they may have, such as a
// second class, is then made up, so the result serves to plan a run and not to train.
func Agree(o Options, sites [][]byte, provisional bool) (*Agreement, error) {
	p := &pool{options: o, provisional: provisional, sites: make([]*totals, len(sites)), odd: map[int][]oddity{}}
	p.Sites = make([]SiteRecord, len(sites))
	for site, text := range sites {
		if text == nil {
			continue
		}
		t, err := parseTotals(text)
		if err != nil {
			return nil, fmt.Errorf("the totals of site %d are damaged: %w", site, err)
		}
		p.sites[site] = t
		p.present = append(p.present, site)
		p.Sites[site] = SiteRecord{Samples: t.Samples, Check: t.Check}
	}
	if p.present == nil {
		return nil, errors.New("there is no site whose totals could be pooled")
	}
	p.agree()
	if p.problems != nil {
		return nil, fmt.Errorf("the sites cannot agree on their data: %s", strings.Join(firstFew(p.problems), "\n  and "))
	}
	var unitWarnings []string
	for _, site := range p.present {
		unitWarnings = append(unitWarnings, warnings(p.odd[site])...)
	}
	p.Notes = slices.Concat(firstFew(unitWarnings), firstFew(p.Notes))
	return &p.Agreement, p.validate()
}

// pool is an agreement in the making. It gathers all that is wrong, so that one attempt shows it.
type pool struct {
	options Options
	Agreement
	provisional bool
	sites       []*totals
	present     []int // the sites that have totals
	odd         map[int][]oddity
	problems    []string
}

func (p *pool) refusef(format string, args ...any) {
	p.problems = append(p.problems, fmt.Sprintf(format, args...))
}

func (p *pool) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func firstFew(texts []string) []string {
	if len(texts) <= maxListed {
		return texts
	}
	few := slices.Clone(texts[:maxListed])
	few[maxListed-1] += fmt.Sprintf(" (and %d more)", len(texts)-maxListed)
	return few
}

func (p *pool) agree() {
	first := p.sites[p.present[0]]
	for _, site := range p.present {
		if theirs := p.sites[site]; !theirs.sameForm(first) {
			p.refusef("site %d has %s, but site %d has %s; every file needs samples of one kind and size",
				site, theirs.describe(), p.present[0], first.describe())
		}
	}
	if p.problems != nil {
		return
	}
	p.Schema = first.Form
	if p.options.Regression {
		p.agreeOnTarget()
	} else {
		p.agreeOnClasses()
	}
	if first.Columns != nil {
		p.agreeOnColumns()
	}
}

func (t *totals) sameForm(other *totals) bool {
	form := other.Form
	form.LabelColumn = t.Form.LabelColumn // each site may have its own name for that
	return reflect.DeepEqual(t.Form, form) && (t.Columns == nil) == (other.Columns == nil)
}

func (t *totals) describe() string {
	switch {
	case t.Columns != nil:
		return "a table"
	case len(t.Form.Mean) > 0:
		return flat.Dimensions(t.Form.Shape[:]) + " pixels"
	}
	return flat.Dimensions(t.Form.Shape[:]) + " floats"
}

func (p *pool) agreeOnTarget() {
	if p.options.Target != nil {
		p.Schema.Target = new(*p.options.Target)
		return
	}
	bySite := make([]spread, len(p.sites))
	for _, site := range p.present {
		bySite[site] = p.sites[site].Target
	}
	oddSites(p.odd, "the target", bySite)
	p.Schema.Target = targetScaling(pooled(bySite))
}

func pooled(bySite []spread) (all spread) {
	for _, s := range bySite {
		all = all.plus(s)
	}
	return all
}

func (p *pool) agreeOnClasses() {
	s := &p.Schema
	s.Labels = slices.Clone(p.options.Classes)
	if len(s.Labels) == 0 {
		s.Labels = p.findLabels()
	}
	if n := len(s.Labels); n < 2 || n > limits.Classes || vocab.HasRepeats(s.Labels) {
		p.refusef("there must be 2 to %d different labels, and all sites together have %s; "+
			"data.classes can list those that the data lacks", limits.Classes, vocab.Abbreviate(s.Labels))
		return
	}
	s.Classes = slices.Clone(s.Labels)
	s.Relabel = maps.Clone(p.options.Relabel)
	nameClasses(p.options, s)
	p.countClasses()
}

// findLabels returns the labels of all sites, sorted.
func (p *pool) findLabels() []string {
	found := newUnion()
	for _, site := range p.present {
		for _, label := range slices.Sorted(maps.Keys(p.sites[site].Labels)) {
			if clash := found.add(site, label); clash != "" && p.sites[site].Columns != nil {
				p.refusef("the labels %s; list one in data.classes to merge them, or both to keep them apart", clash)
			}
		}
	}
	if p.provisional && len(found.names) == 1 {
		found.add(0, found.names[0]+" or another")
	}
	return vocab.Sort(found.names)
}

func (p *pool) countClasses() {
	labels := p.Schema.Labels
	classes := map[string]int{}
	for _, spellings := range [][]string{p.Schema.Classes, labels} {
		for class, label := range spellings {
			classes[label] = class
		}
	}
	p.ClassCounts = make([]int, len(labels))
	for _, site := range p.present {
		for _, label := range slices.Sorted(maps.Keys(p.sites[site].Labels)) {
			class, known := classes[label]
			if !known {
				p.refusef("site %d has the label %.40q, which is not in data.classes", site, label)
			}
			p.ClassCounts[class] += p.sites[site].Labels[label]
		}
	}
	var untrained []string
	for class, count := range p.ClassCounts {
		if count == 0 {
			untrained = append(untrained, labels[class])
		}
	}
	if untrained != nil && !p.provisional {
		p.notef("no site has a training sample of the classes %s", vocab.Abbreviate(untrained))
	}
}

// agreeOnColumns matches the sites' columns by name, and keeps the first site's order.
func (p *pool) agreeOnColumns() {
	first := p.present[0]
	byName := map[string][]*columnTotals{} // by site, with nil where it is absent
	var names []string
	for _, site := range p.present {
		for i, c := range p.sites[site].Columns {
			name := vocab.Fold(c.Name)
			if byName[name] == nil && site != first {
				p.refusef("site %d has the column %.40q, which site %d lacks; rename it, or %s",
					site, c.Name, first, table.HowToIgnore(c.Name))
				continue
			}
			if site == first {
				byName[name] = make([]*columnTotals, len(p.sites))
				names = append(names, name)
			}
			byName[name][site] = &p.sites[site].Columns[i]
		}
	}
	fields := make([]raw.Field, len(names))
	spreads := make([]spread, len(names))
	for i, name := range names {
		fields[i], spreads[i] = p.agreeOnColumn(byName[name])
	}
	if p.problems != nil {
		return
	}
	if err := p.Schema.setColumns(p.options, fields, spreads); err != nil {
		p.refusef("%v", err)
	}
}

func (p *pool) agreeOnColumn(bySite []*columnTotals) (raw.Field, spread) {
	name := bySite[p.present[0]].Name
	var lacking, empty, text, numeric []int
	spreads := make([]spread, len(bySite))
	for _, site := range p.present {
		c := bySite[site]
		switch {
		case c == nil:
			lacking = append(lacking, site)
			continue
		case len(c.Categories) > 0:
			text = append(text, site)
		case !c.Empty:
			numeric = append(numeric, site)
			spreads[site] = c.Numbers
		}
		if c.Empty {
			empty = append(empty, site)
		}
	}
	switch {
	case lacking != nil:
		p.refusef("the column %.40q of site %d is missing at %s; every file needs the same columns",
			name, p.present[0], nameSites(lacking))
	case text != nil && numeric != nil:
		p.refusef("the column %.40q holds numbers at %s, and text at %s; correct the cells, "+
			"or set data.categorical = [%[1]q], or %[4]s", name, nameSites(numeric), nameSites(text), table.HowToIgnore(name))
	case len(empty) == len(p.present) && p.provisional && text == nil:
		return raw.Field{Name: name}, spread{Count: 1}
	case len(empty) == len(p.present) && !p.provisional:
		p.refusef("the column %.40q has no value in any site's training rows; %s", name, table.HowToIgnore(name))
	case empty != nil:
		p.notef("the column %.40q has no value in the training rows of %s, where it counts as missing",
			name, nameSites(empty))
	}
	if text != nil {
		return raw.Field{Name: name, Categories: p.agreeOnCategories(bySite, text)}, spread{}
	}
	oddSites(p.odd, fmt.Sprintf("the column %.40q", name), spreads)
	return raw.Field{Name: name}, pooled(spreads)
}

// agreeOnCategories returns the categories of one column, in their final order. text lists the sites that have some.
func (p *pool) agreeOnCategories(bySite []*columnTotals, text []int) *vocab.Vocabulary {
	first := bySite[text[0]]
	if first.Listed {
		return vocab.New(first.Categories)
	}
	found := newUnion()
	for _, site := range text {
		for _, category := range bySite[site].Categories {
			if clash := found.add(site, category); clash != "" {
				p.refusef(`in the column %.40q, %s; list one in data.categorical, as "column=a|b", to merge them, `+
					"or both to keep them apart", first.Name, clash)
			}
		}
		if len(found.names) > maxCategories {
			p.refusef("the column %.40q has more different values than the limit of %d; %s",
				first.Name, maxCategories, table.HowToIgnore(first.Name))
			break
		}
	}
	return vocab.New(vocab.Sort(found.names))
}

func nameSites(sites []int) string {
	if len(sites) == 1 {
		return fmt.Sprint("site ", sites[0])
	}
	if len(sites) > maxListed {
		return fmt.Sprintf("the sites %v and %d more", sites[:maxListed], len(sites)-maxListed)
	}
	return fmt.Sprint("the sites ", sites)
}

// union gathers the names that sites have for labels, or for one column's categories.
type union struct {
	names  []string
	siteOf map[string]int    // the first that has a name
	folded map[string]string // the first name of each folded form
}

func newUnion() *union { return &union{siteOf: map[string]int{}, folded: map[string]string{}} }

// add words a clash if another site seems to spell the same name in another way, which one table may not do either.
func (u *union) add(site int, name string) (clash string) {
	if _, known := u.siteOf[name]; known {
		return ""
	}
	u.names = append(u.names, name)
	u.siteOf[name] = site
	other, alike := u.folded[vocab.Fold(name)]
	if !alike {
		u.folded[vocab.Fold(name)] = name
		return ""
	}
	return fmt.Sprintf("%.40q at site %d and %.40q at site %d differ only in case, spacing or a full stop",
		other, u.siteOf[other], name, site)
}
