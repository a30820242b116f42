package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// madeUpCell is a cell of a sweep, with what its runs are to have logged.
type madeUpCell struct {
	plan.Cell
	config string // in TOML, with dotted keys
	// accuracies has the final one for each seed from 1. That after the first of the two rounds is half as high.
	accuracies []float64
	loss       float64 // after the second round; after the first it is 1
	bytes      int     // that each of the two nodes sends in a round
}

// diverges stands among a cell's accuracies for a run that does.
const diverges = -1

// madeUpSweep writes a sweep's folder. A cell without accuracies keeps the Runs that it has.
func madeUpSweep(t *testing.T, p plan.Plan, cells ...madeUpCell) string {
	t.Helper()
	dir := t.TempDir()
	for i, cell := range cells {
		for j, accuracy := range cell.accuracies {
			name := fmt.Sprintf("%s/cell=%d/seed-%d", strings.ToLower("setting="+cell.Setting), i, j+1)
			cell.Runs = append(cell.Runs, name)
			cell.writeRun(t, filepath.Join(dir, name), j+1, accuracy)
		}
		p.Cells = append(p.Cells, cell.Cell)
	}
	p.Format = plan.Format
	writeJSON(t, filepath.Join(dir, plan.File), p)
	return dir
}

func (cell madeUpCell) writeRun(t *testing.T, dir string, seed int, accuracy float64) {
	t.Helper()
	s := runlog.Summary{
		Format: 1, Status: runlog.Complete, Rounds: 2, BytesSent: int64(4 * cell.bytes), AccuracyMean: &accuracy,
		TestSamples: 10, Nodes: make([]runlog.NodeSummary, 2),
	}
	const line = `{"round":%d,"bytes_sent":%d,"accuracy":%v,"loss":%v,"test_samples":10,"metrics":{"shard_loss":%[1]d}}` + "\n"
	log := fmt.Sprintf(line, 1, cell.bytes, accuracy/2, 1) + fmt.Sprintf(line, 2, 2*cell.bytes, accuracy, cell.loss)
	if accuracy == diverges { // its summary has the score of the last evaluation, as a real one's has
		s.Status = runlog.Failed
		s.Error = "node 0 diverged in round 2: its model or loss is NaN or infinite"
		s.AccuracyMean = new(10.0)
		log = fmt.Sprintf(line, 1, cell.bytes, 10, 1)
	}
	write(t, filepath.Join(dir, runlog.ConfigFile), fmt.Sprintf("nodes = 2\nseed = %d\n%s\n", seed, cell.config))
	writeJSON(t, filepath.Join(dir, runlog.SummaryFile), s)
	for id := range 2 {
		write(t, filepath.Join(runlog.NodeDir(dir, id), runlog.MetricsFile), log)
	}
}

func writeJSON(t *testing.T, path string, v any) {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	write(t, path, string(text))
}

func named(setting string, accuracies ...float64) madeUpCell {
	return madeUpCell{Cell: plan.Cell{Setting: setting}, accuracies: accuracies, loss: 0.5, bytes: 1000}
}

// with gives the cell its values. Its config has those whose keys are given, in the same order.
func (cell madeUpCell) with(values []string, usedKeys ...string) madeUpCell {
	cell.Values = values
	for i, key := range usedKeys {
		cell.config += fmt.Sprintf("%s = %q\n", key, values[i])
	}
	return cell
}

func load(t *testing.T, view plan.View, dirs ...string) *Report {
	t.Helper()
	page, err := LoadAs(view, dirs...)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func labels(page *Report) (all []string) {
	for _, g := range page.comparison().shown {
		all = append(all, g.label)
	}
	return all
}

func svgOf(t *testing.T, page *Report, name string) string {
	t.Helper()
	for _, s := range page.Sections {
		if i := slices.IndexFunc(s.Figures, func(f *figure) bool { return f.Name == name }); i >= 0 {
			var svg bytes.Buffer
			if err := s.Figures[i].writeSVG(&svg); err != nil {
				t.Fatal(err)
			}
			return svg.String()
		}
	}
	t.Fatalf("there is no figure %s", name)
	return ""
}

var svgText = regexp.MustCompile(`>([^<]*)</text>`)

// textOf returns all that a saved figure says, with a space around each line.
func textOf(t *testing.T, page *Report, name string) string {
	t.Helper()
	text := " "
	for _, match := range svgText.FindAllStringSubmatch(svgOf(t, page, name), -1) {
		text += match[1] + " "
	}
	return text
}

func expectAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func expectEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// tablesOf saves the tables, and returns their folder.
func tablesOf(t *testing.T, page *Report) string {
	t.Helper()
	dir := t.TempDir()
	if _, err := page.SaveTables(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// columns returns, for each row of a CSV file, its cells under some headings with spaces between them.
func columns(t *testing.T, dir, file string, headings ...string) (rows []string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(read(t, dir, file))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		var cells []string
		for _, heading := range headings {
			i := slices.Index(records[0], heading)
			if i < 0 {
				t.Fatalf("%q is not among %q", heading, records[0])
			}
			cells = append(cells, record[i])
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}
