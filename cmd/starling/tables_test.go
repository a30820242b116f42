package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMessyTableTrainsAtTheSecondAttemptAndPredicts(t *testing.T) {
	dir := t.TempDir()
	table := "\"\",\"patient \"\"no\"\" id\",ward,dose,cost\n"
	for i := range 40 {
		ward := []string{"east", "west", "East", "west", "east"}[i%5]
		dose := []string{"10", "20", "NA", "30"}[i%4]
		table += fmt.Sprintf("%d,P%d,%s,%s,%d\n", i+1, i, ward, dose, 1000+37*i*i)
	}
	writeFile(t, dir, "t.csv", table)
	const config = "nodes = 2\nrounds = 2\n[network]\ntransport = \"memory\"\n[data]\npath = \"t.csv\"\n"
	writeFile(t, dir, "c.toml", config)
	refusal := starling(t, dir, "run", "c.toml", "--out", "out")
	refusal.expect(2, "4 problems", `the last column, "cost"`)
	_, lines, _ := strings.Cut(refusal.stderr.String(), "\n[data]\n")
	writeFile(t, dir, "c.toml", config+lines)
	expectTexts(t, starling(t, dir, "check", "c.toml").expect(0), `a number to predict in the column "cost"`)
	starling(t, dir, "run", "c.toml", "--out", "out").expect(0, `the label is the last column, "cost"`)

	writeFile(t, dir, "new.csv", "ward,dose\nnorth,20\n,20\neast,20\n")
	out := starling(t, dir, "predict", "out/nodes/0/model.safetensors", "new.csv").
		expect(0, `has not seen ["north"] in the column "ward"`, "1 missing value is filled in")
	var unseen, gap, known float64
	if _, err := fmt.Sscanf(out, "input,value\n1,%g\n2,%g\n3,%g", &unseen, &gap, &known); err != nil ||
		unseen != gap || gap == known {
		t.Errorf("a new ward must count as a missing one, and not as a known one (%v):\n%s", err, out)
	}
}
