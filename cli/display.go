package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/mode/learning"
)

// plainInterval is the gap between progress lines where stderr is not a terminal.
const plainInterval = 2 * time.Second

// display shows progress on stderr: as one bar on a terminal, and as plain lines elsewhere.
type display struct {
	stderr   io.Writer
	terminal bool
	bar      *progressbar.ProgressBar

	// The time left is judged by the pace since the first report, which need not be of 0 in a resumed run.
	began   time.Time
	firstAt int64
	// showsRealTime adds the time since then to each line, beside the run's own simulated time.
	showsRealTime bool

	printed time.Time // when the last plain line was
	last    string    // its text, without the time left
}

func newDisplay(stderr io.Writer) *display {
	terminal := term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
	return &display{stderr: stderr, terminal: terminal}
}

// singular turns what a run counts, such as "rounds" or "queries", into the word for one of them.
func singular(unit string) string {
	if stem, found := strings.CutSuffix(unit, "ies"); found {
		return stem + "y"
	}
	return strings.TrimSuffix(unit, "s")
}

func (d *display) progress(p experiment.Progress) {
	d.showsRealTime = p.Simulated
	text := fmt.Sprintf("%s%s  sent %s", positionText(p), scoresText(p.Metrics()), humanize.Bytes(uint64(p.BytesSent)))
	done, total := shareDone(p)
	d.show(text, done, total)
}

// positionText words how far a run is, in rounds and, if that matters, in time.
func positionText(p experiment.Progress) string {
	text := fmt.Sprintf("%s %d", singular(p.Unit), p.Round)
	if p.MostRounds > p.Round {
		text += fmt.Sprint("-", p.MostRounds)
	}
	text += fmt.Sprint("/", p.Rounds)
	switch {
	case p.Duration > 0:
		text += fmt.Sprintf("  %.1f/%g s", p.Elapsed.Seconds(), p.Duration.Seconds())
	case p.Simulated:
		text += fmt.Sprintf("  %.1f s", p.Elapsed.Seconds())
	}
	if p.Simulated {
		text += " simulated"
	}
	return text
}

// shareDone goes by the rounds or by the time, whichever is nearer its end.
func shareDone(p experiment.Progress) (done, total int64) {
	if p.Duration == 0 {
		return int64(p.Round), int64(p.Rounds)
	}
	const steps = 10_000
	share := max(float64(p.Round)/float64(p.Rounds), float64(p.Elapsed)/float64(p.Duration))
	return int64(steps * min(1, share)), steps
}

// A progress line must fit a terminal's width, or the bar cannot redraw it.
const (
	maxProgressMetrics = 2
	maxProgressName    = 16
)

// scoresText words the scores for a progress line.
func scoresText(metrics map[string]float64) (text string) {
	for _, score := range mainScores(metrics, 1) {
		text += "  " + score
	}
	return text
}

// mainScores words the accuracy, to so many decimals, or else a regression's error,
// or else the loss. Then come the same for the validation samples and the mean model, and a learner's own metrics.
func mainScores(metrics map[string]float64, decimals int) (scores []string) {
	has := func(name string) bool {
		_, measured := metrics[name]
		return measured
	}
	passedOver := []string{learning.Accuracy, learning.Loss}
	main := learning.Loss
	switch {
	case has(learning.Accuracy):
		main = learning.Accuracy
		scores = append(scores, fmt.Sprintf("accuracy %.*f%%", decimals, metrics[learning.Accuracy]))
		if has(learning.BalancedAccuracy) { // a built-in classifier, whose other scores can wait for the end
			passedOver = append(passedOver, learning.BalancedAccuracy, learning.AUC)
		}
	case has(learning.RMSE) && has(learning.MAE): // a built-in regression, whose loss is not in the user's units
		main = learning.RMSE
		scores = append(scores, "rmse "+report.Quantity(metrics[learning.RMSE]))
		passedOver = append(passedOver, learning.RMSE, learning.MAE)
	case has(learning.Loss):
		scores = append(scores, fmt.Sprintf("loss %.4g", metrics[learning.Loss]))
	}
	extras := extraProgress(metrics, main, decimals)
	scores = append(scores, extras...)
	names := slices.DeleteFunc(report.MetricNames(metrics), func(name string) bool {
		return slices.Contains(passedOver, name) || extras != nil && learning.Extra(name)
	})
	for _, name := range names[:min(len(names), maxProgressMetrics-len(extras))] {
		scores = append(scores, fmt.Sprintf("%.*s %.4g", maxProgressName, report.Printable(name), metrics[name]))
	}
	return scores
}

// show reports that done of total is done. The total is −1 if it is not known.
func (d *display) show(text string, done, total int64) {
	if d.began.IsZero() || done < d.firstAt {
		d.began = time.Now()
		d.firstAt = done
	}
	changed := text != d.last
	line := text
	if d.showsRealTime {
		line += fmt.Sprintf("  %v real", time.Since(d.began).Round(time.Second))
	}
	if done > d.firstAt && done < total {
		left := float64(time.Since(d.began)) * float64(total-done) / float64(done-d.firstAt)
		line += fmt.Sprintf("  %v left", time.Duration(left).Round(time.Second))
	}
	switch {
	case d.terminal:
		if d.bar == nil {
			d.bar = progressbar.NewOptions64(total,
				progressbar.OptionSetWriter(d.stderr),
				progressbar.OptionSetWidth(12),
				progressbar.OptionSetPredictTime(false),
				progressbar.OptionSetElapsedTime(false),
				progressbar.OptionShowDescriptionAtLineEnd(),
				progressbar.OptionThrottle(100*time.Millisecond))
		}
		d.bar.Describe(line)
		_ = d.bar.Set64(done)
	case changed && (done == total || time.Since(d.printed) >= plainInterval):
		d.printed = time.Now()
		d.last = text
		fmt.Fprintln(d.stderr, line)
	}
}

func (d *display) notice(message string) {
	if d.bar != nil {
		_ = d.bar.Clear()
	}
	fmt.Fprintln(d.stderr, message)
}

// close ends the bar's line. Showing more after it starts a new bar.
func (d *display) close() {
	if d.bar != nil {
		fmt.Fprintln(d.stderr)
	}
	*d = display{stderr: d.stderr, terminal: d.terminal}
}
