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

// loadLocal reads the files of this machine's nodes, and no others.
func loadLocal(c *configs.Config, where placement) (*learning.Data, about, error) {
	o := fromconfig.Data(c)
	if !fromconfig.PerNode(o.Path) {
		return nil, about{}, mode.Blame(c, "data.partition",
			`data.partition = "local" needs {node} in data.path, as in "site-{node}.csv"`)
	}
	commonTest := o.TestPath != "" && !fromconfig.PerNode(o.TestPath)
	data := &learning.Data{Train: map[int]learning.Shard{}, OwnTest: map[int]learning.Shard{}}
	info := about{facts: map[string]string{}}
	var first *datasets.Dataset
	var trained, tested int
	for _, id := range where.local {
		if id >= where.nodes {
			continue
		}
		set, err := datasets.Load(fromconfig.ForNode(o, strconv.Itoa(id)))
		if err != nil {
			return nil, info, err
		}
		first = cmp.Or(first, set)
		if err := checkAgreement(c, where.nodes, first, set); err != nil {
			return nil, info, err
		}
		data.Train[id] = learning.Whole(set.Train)
		trained += set.Train.Len()
		info.bytes += set.Train.Bytes()
		if !commonTest {
			data.OwnTest[id] = testShard(c, set.Test)
			tested += set.Test.Len()
			info.bytes += set.Test.Bytes()
		}
		info.addNotes(set.Notes)
	}
	if first == nil {
		var err error
		if first, err = loadForCoordinator(c, where.nodes, commonTest); err != nil {
			return nil, info, err
		}
	}
	if commonTest {
		data.Test = testShard(c, first.Test)
		tested = first.Test.Len()
		info.bytes += first.Test.Bytes()
	}
	data.Schema = first.Schema
	info.summary = fmt.Sprintf("%s for %d nodes here: %d training and %d test samples%s",
		o.Path, len(data.Train), trained, tested, describeSchema(data.Schema))
	for _, t := range terms(data.Schema) {
		info.facts[fmt.Sprintf("the data's %s (%s)", t.name, t.remedy)] = t.brief()
	}
	return data, info, nil
}

func (a *about) addNotes(notes []string) {
	for _, note := range notes {
		if !slices.Contains(a.notes, note) && len(a.notes) < maxLocalNotes {
			a.notes = append(a.notes, note)
		}
	}
}

// maxLocalNotes keeps the notes of many files from burying the rest of the plan.
const maxLocalNotes = 12

// loadForCoordinator learns the schema from the common test set, on a machine that has no other data.
func loadForCoordinator(c *configs.Config, nodes int, commonTest bool) (*datasets.Dataset, error) {
	if !commonTest {
		return nil, c.Blame("cluster.nodes_per_machine",
			errors.New("this machine runs only the coordinator, so it has no file to learn "+
				"the columns and classes from; set data.test_path to a test set without {node} that every machine has, "+
				"or give this machine a node"))
	}
	o := fromconfig.Data(c)
	o.Path = o.TestPath
	set, err := datasets.Load(o)
	if err != nil {
		return nil, err
	}
	return set, checkAgreement(c, nodes, set, set)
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
	return []term{
		{"classes", fmt.Sprintf("%q", s.Labels), "list them all in data.classes"},
		{"columns", fmt.Sprintf("%q", columns), "every file needs the same ones, in the same order"},
		{"categories", fmt.Sprintf("%q", categories), `list them all in data.categorical, as "column=a|b|c"`},
		{"shape", flat.Dimensions(s.Shape[:]), "every file needs samples of one size"},
		{"scaling", fmt.Sprint(s.Mean, s.Std), "set data.mean and data.std"},
	}
}

// brief returns the value, or the start and a hash of a long one.
func (t term) brief() string {
	const longest = 200
	if len(t.value) <= longest {
		return t.value
	}
	return fmt.Sprintf("%.*s… (hash %.8x)", longest, t.value, sha256.Sum256([]byte(t.value)))
}

// checkAgreement refuses a node's data if its model could not be averaged with that of the first.
func checkAgreement(c *configs.Config, nodes int, first, set *datasets.Dataset) error {
	if nodes > 1 && (len(c.Data.Mean) == 0 || len(c.Data.Std) == 0) {
		// Statistics of private rows are not sent to other machines, so the sites have to agree on them beforehand.
		if names, mean, std := numericColumns(set.Schema); len(names) > 0 {
			return mode.Blame(c, "data.partition",
				"per-node tables must all be scaled alike, so set data.mean and data.std, with a value for each of %q; "+
					"rough ones do, and %s has mean = [%s] and std = [%s]",
				names, set.Source, strings.Join(mean, ", "), strings.Join(std, ", "))
		}
	}
	expected := terms(first.Schema)
	for i, t := range terms(set.Schema) {
		if t.value != expected[i].value {
			return fmt.Errorf("%s has the %s %s, but %s has %s; %s",
				set.Source, t.name, t.brief(), first.Source, expected[i].brief(), t.remedy)
		}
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
