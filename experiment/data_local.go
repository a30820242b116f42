package experiment

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

func checkLocalKeys(c *configs.Config) error {
	bySite := func(path string) bool { return strings.Contains(path, fromconfig.SiteMark) }
	roster := len(c.Cluster.Sites) > 0
	switch d := c.Data; {
	case !roster && (bySite(d.Path) || bySite(d.TestPath)):
		return mode.Blame(c, "data.path", "{site} in a path stands for a name in cluster.sites, and the config has none; use {node}")
	case roster && !fromconfig.PerNode(d.Path):
		return mode.Blame(c, "data.partition", `data.partition = "local" needs {site} or {node} in data.path, as in "{site}.csv"`)
	case roster && !strings.Contains(d.Path, fromconfig.NodeMark) && slices.Max(fromconfig.Shares(c)) > 1:
		return mode.Blame(c, "data.path", "a site has several nodes, and each needs a file of its own; put {node} in data.path")
	case !fromconfig.PerNode(d.Path):
		return mode.Blame(c, "data.partition", `data.partition = "local" needs {node} in data.path, as in "site-{node}.csv"`)
	}
	return checkTargetKeys(c)
}

// loadLocal reads the files of this machine's nodes, and no others.
func loadLocal(c *configs.Config, where placement) (*learning.Data, about, error) {
	if err := checkLocalKeys(c); err != nil {
		return nil, about{}, err
	}
	o := fromconfig.Data(c)
	commonTest := o.TestPath != "" && !fromconfig.PerNode(o.TestPath)
	data := &learning.Data{
		Train: map[int]learning.Shard{}, OwnTest: map[int]learning.Shard{}, OwnValidation: map[int]learning.Shard{},
	}
	info := about{facts: map[string]string{}, rows: map[int]privateRows{}}
	var first *datasets.Dataset
	var trained, validated, tested int
	var notes []string
	var unlike error // it waits until all files are read, as a file's own refusal offers its remedy too
	for _, id := range where.local {
		if id >= where.nodes {
			continue
		}
		own := fromconfig.ForNode(c, o, strconv.Itoa(id))
		set, err := loadNode(where, id, own)
		if err != nil && where.sites == nil && where.nodes > 1 && couldAgree(own) {
			err = cmp.Or(unlike, fmt.Errorf("%w; %s", err, offerAgree))
		}
		if err != nil {
			return nil, info, err
		}
		first = cmp.Or(first, set)
		if where.sites == nil && unlike == nil {
			unlike = checkAlike(c, where.nodes, first, set)
		}
		data.Train[id] = learning.Whole(set.Train)
		trained += set.Train.Len()
		info.bytes += set.Train.Bytes()
		info.rows[id] = describeRows(own, set)
		if set.Validation != nil {
			data.OwnValidation[id] = validationShard(c, set.Validation)
			validated += set.Validation.Len()
			info.bytes += set.Validation.Bytes()
		}
		if !commonTest {
			data.OwnTest[id] = testShard(c, set.Test)
			tested += set.Test.Len()
			info.bytes += set.Test.Bytes()
		}
		notes = append(notes, set.Notes...)
	}
	if unlike != nil {
		return nil, info, unlike
	}
	if first == nil {
		var err error
		if first, err = loadForCoordinator(c, where, commonTest); err != nil {
			return nil, info, err
		}
	}
	if commonTest {
		data.Test = testShard(c, first.Test)
		tested = first.Test.Len()
		info.bytes += first.Test.Bytes()
	}
	if commonTest && slices.Contains(where.local, where.nodes) {
		info.rows[where.nodes] = privateRows{testFile: o.TestPath, test: fingerprintOf(first.Test)}
	}
	data.Schema = first.Schema
	if s := where.sites; s != nil {
		data.ClassCounts = s.agreement.ClassCounts
		notes = slices.Concat([]string{s.summary(c)}, s.agreement.Notes, notes)
	}
	info.notes = selectNotes(notes)
	info.summary = fmt.Sprintf("%s for %d nodes here: %s%s",
		o.Path, len(data.Train), countSamples(trained, validated, tested), describeSchema(data.Schema))
	for _, t := range terms(data.Schema) {
		info.facts[fmt.Sprintf("the data's %s (%s)", t.name, t.remedy)] = t.brief()
	}
	return data, info, nil
}

func loadNode(where placement, id int, o datasets.Options) (*datasets.Dataset, error) {
	if where.sites != nil {
		return where.sites.prepare(id)
	}
	return datasets.Load(o)
}

const offerAgree = "or set data.agree = true, and the sites will settle this by exchanging totals:\n[data]\nagree = true"

// couldAgree reports whether data that cannot be loaded lacks only what other sites may have, such as a second class.
func couldAgree(o datasets.Options) bool {
	site, err := datasets.ReadSite(o)
	if err == nil {
		_, err = datasets.Agree(o, [][]byte{site.Totals()}, true)
	}
	return err == nil
}

// maxLocalNotes keeps the notes of many files from burying the rest of the plan. Warnings have as many of their own.
const maxLocalNotes = 12

// selectNotes leaves out repeats and what is over the limit. Warnings come last, where they are seen.
func selectNotes(all []string) []string {
	var notes, warnings []string
	seen := map[string]bool{}
	for _, note := range all {
		switch {
		case seen[note]:
		case strings.HasPrefix(note, "warning: "):
			warnings = append(warnings, note)
		case len(notes) < maxLocalNotes:
			notes = append(notes, note)
		}
		seen[note] = true
	}
	if rest := len(warnings) - maxLocalNotes; rest > 0 {
		warnings = append(warnings[:maxLocalNotes], fmt.Sprintf("warning: there are %d more such warnings", rest))
	}
	return append(notes, warnings...)
}

// loadForCoordinator learns the schema on a machine that has no training data: from the agreement, or else
// from the common test set.
func loadForCoordinator(c *configs.Config, where placement, commonTest bool) (*datasets.Dataset, error) {
	o := fromconfig.Data(c)
	o.Path = o.TestPath
	o.Validation = 0 // the test set only stands in for the training rows
	switch {
	case where.sites != nil && commonTest:
		o.Schema = &where.sites.agreement.Schema
		return datasets.Load(o)
	case where.sites != nil:
		return &datasets.Dataset{Schema: where.sites.agreement.Schema}, nil
	case !commonTest:
		return nil, c.Blame("cluster.nodes_per_machine",
			errors.New("this machine runs only the coordinator, so it has no file to learn "+
				"the columns and classes from; set data.test_path to a test set without {node} that every machine has, "+
				"or give this machine a node, or set data.agree = true"))
	}
	set, err := datasets.Load(o)
	if err != nil {
		return nil, err
	}
	return set, checkAlike(c, where.nodes, set, set)
}

// term is something that all nodes' data must have in common, for their models to mean the same.
type term struct{ name, value, remedy string }

func terms(s datasets.Schema) []term {
	var columns, categories []string
	for _, c := range s.Columns {
		columns = append(columns, strings.ToLower(c.Name))
		if len(c.Categories) > 0 {
			categories = append(categories, strings.ToLower(c.Name)+"="+strings.Join(c.Categories, "|"))
		}
	}
	// The names and remedies are stored in settings.json, so they cannot change.
	all := []term{
		{"classes", fmt.Sprintf("%q", s.Labels), "list them all in data.classes"},
		{"columns", fmt.Sprintf("%q", columns), "every file needs the same ones, in the same order"},
		{"categories", fmt.Sprintf("%q", categories), `list them all in data.categorical, as "column=a|b|c"`},
		{"shape", flat.Dimensions(s.Shape[:]), "every file needs samples of one size"},
		{"scaling", fmt.Sprint(s.Mean, s.Std), "set data.mean and data.std"},
	}
	if s.Target != nil {
		all = append(all, term{"target scaling", fmt.Sprint(*s.Target), "set data.target_mean and data.target_std"})
	}
	return all
}

// brief returns the value, or the start and a hash of a long one.
func (t term) brief() string {
	const longest = 200
	if len(t.value) <= longest {
		return t.value
	}
	return fmt.Sprintf("%.*s… (hash %.8x)", longest, t.value, sha256.Sum256([]byte(t.value)))
}

func givesScaling(c *configs.Config) bool { return len(c.Data.Mean) > 0 && len(c.Data.Std) > 0 }

// checkAlike refuses a node's data if its model could not be averaged with that of the first.
func checkAlike(c *configs.Config, nodes int, first, set *datasets.Dataset) error {
	// Statistics of private rows are not sent to other machines unasked, so the sites have to settle them beforehand.
	lacking := slices.Concat(lackingScaling(c, set), lackingCategories(set))
	if nodes > 1 && len(lacking) > 0 {
		return mode.Blame(c, "data.partition", "%s; %s", strings.Join(lacking, "; "), offerAgree)
	}
	if err := checkKinds(first, set); err != nil {
		return err
	}
	expected := terms(first.Schema)
	for i, t := range terms(set.Schema) {
		if t.value == expected[i].value {
			continue
		}
		remedy := t.remedy
		if t.name == "classes" || t.name == "categories" {
			remedy += "; " + offerAgree
		}
		return fmt.Errorf("%s has the %s %s, but %s has %s; %s",
			set.Source, t.name, t.brief(), first.Source, expected[i].brief(), remedy)
	}
	return nil
}

// lackingScaling words the keys that a site's data needs for all sites to scale alike.
func lackingScaling(c *configs.Config, set *datasets.Dataset) (lacking []string) {
	if names, mean, std := numericColumns(set.Schema); len(names) > 0 && !givesScaling(c) {
		lacking = append(lacking, fmt.Sprintf(
			"per-node tables must all be scaled alike, so set data.mean and data.std, with a value for each of %q; "+
				"rough ones do, and %s has mean = [%s] and std = [%s]",
			names, set.Source, strings.Join(mean, ", "), strings.Join(std, ", ")))
	}
	if target := set.Schema.Target; target != nil && c.Data.TargetMean == nil {
		lacking = append(lacking, fmt.Sprintf(
			"the sites' targets must all be scaled alike, so set data.target_mean and data.target_std; "+
				"rough ones do, and %s has target_mean = %.3g and target_std = %.3g", set.Source, target.Mean, target.Std))
	}
	return lacking
}

// lackingCategories words the key that a site's columns of text need, if no setting names them. Other sites may have
// other categories, and comparing them would send the cells of a private file to other machines unasked.
func lackingCategories(set *datasets.Dataset) []string {
	var entries []string
	for _, column := range set.Schema.Columns {
		if slices.Contains(set.TextColumns, column.Name) {
			entries = append(entries, column.Name+"="+strings.Join(column.Categories, "|"))
		}
	}
	if entries == nil {
		return nil
	}
	return []string{fmt.Sprintf("per-node tables must all have the same categories, so list those of all sites "+
		"in data.categorical; %s has %s", set.Source, term{value: fmt.Sprintf("%q", entries)}.brief())}
}

// checkKinds names a column that holds numbers in one file and text in another.
func checkKinds(first, set *datasets.Dataset) error {
	for i, own := range set.Schema.Columns[:min(len(set.Schema.Columns), len(first.Schema.Columns))] {
		other := first.Schema.Columns[i]
		if !strings.EqualFold(own.Name, other.Name) || (own.Categories == nil) == (other.Categories == nil) {
			continue
		}
		numbers, text := first.Source, set.Source
		if own.Categories == nil {
			numbers, text = text, numbers
		}
		return fmt.Errorf("the column %.40q holds numbers in %s, and text in %s; correct the cells, "+
			`or list its categories in data.categorical, as "column=a|b|c", or put it in data.ignore`, own.Name, numbers, text)
	}
	return nil
}

func numericColumns(s datasets.Schema) (names, mean, std []string) {
	at := 0
	for _, c := range s.Columns {
		if len(c.Categories) == 0 {
			names = append(names, c.Name)
			mean = append(mean, fmt.Sprintf("%.3g", s.Mean[at]))
			std = append(std, fmt.Sprintf("%.3g", s.Std[at]))
		}
		at += max(1, len(c.Categories))
	}
	return names, mean, std
}
