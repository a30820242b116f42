package main

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/starling-learn/starling/internal/runlog"
	saved "github.com/starling-learn/starling/models"
)

// reportOf does a small run in dir/out, and returns the page that it leaves.
func reportOf(t *testing.T, dir, config, out string, assignments ...string) string {
	t.Helper()
	starling(t, dir, slices.Concat([]string{"run", config, "--out", out}, smallStudy, set(assignments...))...).expect(0)
	return studyFile(t, dir, out, runlog.ReportFile)
}

func expectFigures(t *testing.T, page string, names ...string) {
	t.Helper()
	for _, name := range names {
		if !strings.Contains(page, `<figure id="`+name+`">`) {
			t.Errorf("the page lacks the figure %s", name)
		}
	}
	if bad := regexp.MustCompile(`NaN|[+-]Inf`).FindString(page); bad != "" {
		t.Errorf("the page holds %s", bad)
	}
}

// expectInert checks that a page can run and fetch nothing, and that it shows the texts.
func expectInert(t *testing.T, page string, texts ...string) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	var shown strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			shown.WriteString(n.Data + "\n")
		} else if n.Type == html.ElementNode && n.Data == "script" {
			t.Error("the page has a script")
		}
		for _, a := range n.Attr {
			if (a.Key == "src" || a.Key == "href") && !strings.HasPrefix(a.Val, "data:") {
				t.Errorf("the page refers to %s", a.Val)
			}
		}
	}
	for _, text := range texts {
		if !strings.Contains(shown.String(), text) {
			t.Errorf("the page does not show %q", text)
		}
	}
}

func TestReportOfEachMode(t *testing.T) {
	dir := t.TempDir()
	page := reportOf(t, dir, "topk", "gossip", "log.shared=true")
	expectFigures(t, page, "accuracy-rounds", "accuracy-bytes", "accuracy-seconds", "loss-rounds", "loss-bytes", "loss-seconds",
		"consensus-rounds", "confusion", "topology", "labels", "shared", "time")
	expectInert(t, page, fmt.Sprintf("%.2f%%", *readSummary(t, dir, "gossip").AccuracyMean), "Sneaker")
	expectFigures(t, reportOf(t, dir, "fedavg", "fedavg"), "accuracy-bytes", "confusion", "labels", "time")
	expectFigures(t, reportOf(t, dir, "coded-train", "coded"), "stragglers", "models")
	expectFigures(
		t,
		reportOf(
			t,
			dir,
			"quickstart",
			"scalefl",
			"mode=scalefl",
			"model.name=resnet8",
			"rounds=2",
			"eval.every=1",
			"eval.samples=10",
			"train.steps=1",
			"train.batch=2",
			"federated.widths=[0.5,1]",
			"federated.exits=[2]",
		),
		"levels",
	)

	for format, start := range map[string]string{"svg": "<?xml", "pdf": "%PDF"} {
		starling(t, dir, "report", "gossip", "fedavg", "--figures", "figures", "--format", format).expect(0)
		if figure := studyFile(t, dir, "figures", "final-accuracy-bytes."+format); !strings.HasPrefix(figure, start) {
			t.Errorf("the %s starts with %.20q", format, figure)
		}
	}
	expectInert(t, studyFile(t, dir, runlog.ReportFile), "2 runs", "gossip", "fedavg")
	starling(t, dir, "report", "figures").expect(2, "not the folder of a run or a sweep")
	starling(t, dir, "report", "nowhere").expect(2, "nowhere")
	starling(t, dir, "report", "gossip", "--figures", "figures", "--format", "png").expect(2, "svg or pdf")
}

func TestReportOfAnIncompleteFolder(t *testing.T) {
	dir := t.TempDir()
	reportOf(t, dir, "topk", "run", "log.shared=true")
	run := filepath.Join(dir, "run")
	// What machine 1 has while the run goes on, with every log cut in the middle of a record.
	err := os.Rename(filepath.Join(run, runlog.ConfigFile), filepath.Join(run, "config.1.toml"))
	summary := studyFile(t, run, runlog.SummaryFile)
	for _, name := range []string{runlog.SummaryFile, runlog.GraphFile, "nodes/0", "nodes/1", "nodes/2/model.safetensors"} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(run, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"nodes/2/metrics.jsonl", "nodes/3/metrics.jsonl", "nodes/2/shared.bin"} {
		text := studyFile(t, run, name)
		writeFile(t, run, name, text[:len(text)-9])
	}
	writeFile(
		t,
		run,
		"nodes/3/events.jsonl",
		`{"round":4,"event":"lost","peer":1,"detail":"the link went silent"}`+"\n"+`{"round":5,"eve`,
	)
	starling(t, dir, "report", "run").expect(0)
	page := studyFile(t, run, runlog.ReportFile)
	expectFigures(t, page, "accuracy-rounds", "shared", "confusion")
	expectInert(t, page, "unfinished", "5 of 6", "at round 4", "holds 2 of the 4 nodes", "the link went silent", "lost: 1.")

	writeFile(t, run, "summary.1.json", summary)
	starling(t, dir, "report", "run").expect(0)
	expectInert(t, studyFile(t, run, runlog.ReportFile), "complete", "Machine 0's summary is not here")
}

func TestConsensusEstimateIsNearTheTruth(t *testing.T) {
	const nodes = 12
	dir := t.TempDir()
	page := reportOf(t, dir, "quickstart", "run", fmt.Sprint("nodes=", nodes), "graph.kind=ring", "data.partition=shards")
	var models [][]float32
	for id := range nodes {
		m, err := saved.Load(filepath.Join(runlog.NodeDir(filepath.Join(dir, "run"), id), runlog.ModelFile))
		if err != nil {
			t.Fatal(err)
		}
		models = append(models, m.Vector())
	}
	variance := 0.0
	for i := range models[0] {
		sum := 0.0
		squares := 0.0
		for _, m := range models {
			sum = sum + float64(m[i])
			squares = squares + float64(m[i])*float64(m[i])
		}
		variance += squares/nodes - sum*sum/(nodes*nodes)
	}
	match := regexp.MustCompile(`Consensus distance</dt><dd class="value">([^<]+)`).FindStringSubmatch(page)
	if match == nil {
		t.Fatal("the page gives no consensus distance")
	}
	got, err := strconv.ParseFloat(match[1], 64)
	t.Logf("estimate %v, truth %.3g", got, math.Sqrt(variance))
	if err != nil || math.Abs(got/math.Sqrt(variance)-1) > 0.15 {
		t.Error("the estimate is over 15% off")
	}
}

// writeNamedClasses writes an .npz of two features and two classes with the given names.
func writeNamedClasses(t *testing.T, dir, name string, classes [2]string) {
	t.Helper()
	const rows, width = 64, 16
	x := make([]float32, 2*rows)
	y := make([]rune, width*rows)
	for i := range rows {
		x[2*i] = float32(i % 2)
		x[2*i+1] = float32(i % 5)
		copy(y[width*i:], []rune(classes[i%2]))
	}
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(array, kind, shape string, values any) {
		header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", kind, shape)
		w, err := archive.Create(array + ".npy")
		for _, part := range []any{[]byte("\x93NUMPY\x01\x00"), uint16(len(header)), []byte(header), values} {
			err = errors.Join(err, binary.Write(w, binary.LittleEndian, part))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, split := range []string{"train", "test"} {
		add("x_"+split, "<f4", fmt.Sprintf("(%d, 2)", rows), x)
		add("y_"+split, fmt.Sprint("<U", width), fmt.Sprintf("(%d,)", rows), y)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, name, file.String())
}

func TestMarkupAndFormulasStayText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("file names cannot hold angle brackets")
	}
	dir := t.TempDir()
	for _, name := range []string{"=1+1.npz", "<script>.npz"} {
		writeNamedClasses(t, dir, name, [2]string{"<script>", "=A1&\x01é"})
	}
	startSweep(t, dir, "--vary", "data.path==1+1.npz,<script>.npz").expect(0)
	if rows := sweepResults(t, dir); rows[0]["data.path"] != "'=1+1.npz" || rows[1]["data.path"] != "<script>.npz" {
		t.Errorf("got %v", rows)
	}
	expectInert(t, studyFile(t, dir, "grid", runlog.ReportFile), "=<script>.npz")

	page := reportOf(t, dir, "quickstart", "<script>run", "data.path=<script>.npz")
	expectFigures(t, page, "auc-rounds")
	expectInert(t, page, "<script>run", "\n<script>\n", "=A1& é")
	starling(t, dir, "report", "<script>run", "--figures", "figures").expect(0)
	for svg := xml.NewDecoder(strings.NewReader(studyFile(t, dir, "figures", "confusion.svg"))); ; {
		token, err := svg.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if element, _ := token.(xml.StartElement); err != nil || element.Name.Local == "script" {
			t.Fatalf("the SVG has %v: %v", token, err)
		}
	}
}

// chromiumProbe loads the page in a frame, and writes down what the browser made of it.
const chromiumProbe = `<pre id="result"></pre><iframe id="frame" src="run/report.html" width="400" height="800"></iframe><script>
frame.onload = () => {
  const page = frame.contentDocument, drawings = [...page.querySelectorAll("figure svg")], problems = [];
  for (const svg of drawings) {
    const box = svg.getBoundingClientRect(), name = svg.closest("figure").id;
    if (box.width < 200 || box.height < 150) problems.push(name + " is too small");
    for (const text of svg.querySelectorAll("text")) {
      const r = text.getBoundingClientRect();
      if (r.left < box.left - 1 || r.right > box.right + 1 || r.top < box.top - 1 || r.bottom > box.bottom + 1) problems.push(name + " cuts off " + text.textContent);
    }
  }
  if (page.documentElement.scrollWidth > page.documentElement.clientWidth) problems.push("the page scrolls sideways");
  result.textContent = drawings.length + " figures, problems: [" + problems + "]";
};
</script>`

func TestReportInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("no chromium on PATH")
	}
	dir := t.TempDir()
	page := reportOf(t, dir, "topk", "run", "log.shared=true")
	writeFile(t, dir, "probe.html", chromiumProbe)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(dir, "probe.html"))}
	dom, err := exec.CommandContext(t.Context(), chromium, append(args, address.String())...).Output()
	got, _, _ := strings.Cut(string(dom), "</pre>")
	want := fmt.Sprintf(">%d figures, problems: []", strings.Count(page, "<figure "))
	if err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("got %s, and the error %v; want %s", got, err, want)
	}
}
