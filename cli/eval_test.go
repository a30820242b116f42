package cli

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
)

// applied is what eval or predict has said.
type applied struct {
	stdout, notes string
	err           error
}

// apply runs eval or predict. Arguments with an equals sign are given to --set.
func apply(t *testing.T, command func(Options) *cobra.Command, args ...string) applied {
	t.Helper()
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.Contains(filepath.Base(arg), "=") {
			args[i] = "--set=" + arg
		}
	}
	var stdout, notes strings.Builder
	cmd := command(Options{})
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&stdout)
	cmd.SetErr(&notes)
	err := cmd.ExecuteContext(t.Context())
	return applied{stdout.String(), notes.String(), err}
}

func (a applied) expect(t *testing.T, parts ...string) applied {
	t.Helper()
	if a.err != nil {
		t.Fatal(a.err)
	}
	expectWithin(t, a.stdout, parts...)
	return a
}

func (r scoredRun) model(node any) string {
	return filepath.Join(r.out, "nodes", fmt.Sprint(node), "model.safetensors")
}

// linearFile writes a linear model as PyTorch would, with a prefix before its names.
func linearFile(t *testing.T, prefix string, weight, bias []float32) string {
	t.Helper()
	const entries = `{"%[1]sfc1.weight":{"dtype":"F32","shape":[%[2]d,%[3]d],"data_offsets":[0,%[4]d]},` +
		`"%[1]sfc1.bias":{"dtype":"F32","shape":[%[2]d],"data_offsets":[%[4]d,%[5]d]}}`
	header := fmt.Sprintf(entries, prefix, len(bias), len(weight)/len(bias), 4*len(weight), 4*(len(weight)+len(bias)))
	content := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	content = orFail(binary.Append(content, binary.LittleEndian, slices.Concat(weight, bias)))(t)
	return tempFile(t, "m.safetensors", string(content))
}

// The logits are the columns. Three rows are right by 1 and one is wrong by 1, so the loss is ln(1 + 1/e) + 1/4.
func TestEvalAndPredictTakeAWrappedStateDict(t *testing.T) {
	table := tempFile(t, "t.csv", "a,b,label\n1,0,0\n0,1,1\n3,2,0\n2,3,0\n"+"0,1,1\n1,0,0\n3,2,0\n3,2,1\n")
	described := []string{"model.name=linear", "data.mean=0", "data.std=1"}
	for _, prefix := range []string{"", "module.", "_orig_mod.module.", "model."} {
		file := linearFile(t, prefix, []float32{1, 0, 0, 1}, []float32{0, 0})
		apply(t, evalCommand, append(described, file, "--data", table)...).
			expect(t, "accuracy  75.00%\nloss      0.5633\n", "samples   8 of ")
		apply(t, predictCommand, append(described, file, table)...).
			expect(t, "input,class,p(0),p(1)\n1,0,0.731059,0.268941\n2,1,0.268941,0.731059\n")
	}
}

func TestFoldersThatTorchvisionSortsOtherwiseGetAWarning(t *testing.T) {
	asText := []string{"0", "1", "10", "11", "2", "3", "4", "5", "6", "7", "8", "9"}
	data := t.TempDir()
	weight := make([]float32, 12*12)
	for output, folder := range asText { // an image has one bright pixel, which the model gives to its output
		weight[12*output+output] = 1
		picture := image.NewGray(image.Rect(0, 0, 4, 3))
		picture.Pix[output] = 255
		var encoded bytes.Buffer
		orFail(0, png.Encode(&encoded, picture))(t)
		for _, split := range []string{"train", "test"} {
			orFail(0, os.MkdirAll(filepath.Join(data, split, folder), 0o700))(t)
			orFail(0, os.WriteFile(filepath.Join(data, split, folder, "a.png"), encoded.Bytes(), 0o600))(t)
		}
	}
	file := linearFile(t, "", weight, make([]float32, 12))
	args := []string{file, "--data", data, "model.name=linear"}
	const advice = "set data.classes = "
	warned := apply(t, evalCommand, args...).expect(t, "accuracy  16.67%")
	_, classes, _ := strings.Cut(warned.notes, advice)
	classes, _, _ = strings.Cut(classes, "\n")
	mended := apply(t, evalCommand, append(args, "data.classes="+classes)...).expect(t, "accuracy  100.00%")
	if strings.Contains(mended.notes, advice) {
		t.Errorf("the warning stays: %s", mended.notes)
	}
	plan := orFail(experiment.Check(scoresConfig(t, "", "nodes=1", "data.path="+data, "model.init="+file), experiment.Options{}))(t)
	expectWithin(t, fmt.Sprint(plan), advice+classes)
}

func TestEvalScoresAndNamesEachSitesTestFile(t *testing.T) {
	for machine, r := range runOnTwo(t, scoresConfig(t, "unequal-sites", "rounds=3")) {
		accuracy := fmt.Sprintf("accuracy  %.2f%%\n", r.Site.Metrics["accuracy"])
		samples := fmt.Sprintf("samples   %d of ", r.Site.TestSamples)
		apply(t, evalCommand, r.model(machine)).expect(t, accuracy, samples, fmt.Sprintf("t%d.csv\n", machine))
	}
}

// The first release printed these figures for the same file.
func TestEvalScoresAStoredRunOnItsOldSplit(t *testing.T) {
	const file = "../experiment/testdata/format1-sweep/sweep/train.lr=0.1/seed-1/nodes/0/model.safetensors"
	apply(t, evalCommand, file).expect(t, "accuracy  75.00%\nloss      0.5526\n", "samples   12 of ")
}

func TestEvalTakesLabelsOfBytesThatAreNotUTF8(t *testing.T) {
	npy := func(kind, shape, values string) string {
		header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", kind, shape)
		return "\x93NUMPY\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header + values
	}
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for name, array := range map[string]string{
		"x.npy": npy("|u1", "20, 1, 2", strings.Repeat("\x00\xff\xff\x00", 10)),
		"y.npy": npy("|S4", "20,", strings.Repeat("caf\xe9caf\xe8", 10)),
	} {
		orFail(orFail(archive.Create(name))(t).Write([]byte(array)))(t)
	}
	orFail(0, archive.Close())(t)
	r := runAlone(t, scoresConfig(t, "", "nodes=1", "rounds=10", "data.path="+tempFile(t, "d.npz", content.String())))
	apply(t, evalCommand, r.model(0), "--json").expect(t, `"accuracy":100,`, `"café"`, `"cafè"`)
}

func TestEvalAndPredictGiveARegressionInTheUsersUnits(t *testing.T) {
	r := runAlone(t, scoresConfig(t, "", "mode=fedavg", "nodes=2", "rounds=30", "data.task=regression", "data.path="+priceTable(t)))
	file := r.model("coordinator")
	scored := func(args ...string) map[string]float64 {
		var score struct{ Metrics map[string]float64 }
		printed := apply(t, evalCommand, append(args, file, "--json")...).expect(t).stdout
		orFail(0, json.Unmarshal([]byte(printed), &score))(t)
		return score.Metrics
	}
	delete(r.Metrics, "train_loss")
	expectMetrics(t, scored(), r.Metrics, 1e-6)
	apply(t, evalCommand, file).expect(t, fmt.Sprintf("rmse      %.0f\nmae       %.0f\nr2 ", r.Metrics["rmse"], r.Metrics["mae"]))

	// These prices are above the line by 30,000 and below it by 40,000.
	table := tempFile(t, "new.csv", "x,price\n-1,180000\n2,260000\n")
	rows := strings.Fields(apply(t, predictCommand, file, table).expect(t, "input,value\n1,").stdout)
	low := orFail(strconv.ParseFloat(strings.TrimPrefix(rows[1], "1,"), 64))(t)
	high := orFail(strconv.ParseFloat(strings.TrimPrefix(rows[2], "2,"), 64))(t)
	if math.Abs(low-150_000) > 3000 || math.Abs(high-300_000) > 3000 {
		t.Errorf("predict gives %v", rows)
	}
	if got, want := scored("--data", table)["rmse"], math.Hypot(low-180_000, high-260_000)/math.Sqrt2; math.Abs(got-want) > 0.1 {
		t.Errorf("eval gives the RMSE %v, and predict's values have %v", got, want)
	}
}
