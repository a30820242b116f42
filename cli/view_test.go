package cli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

func TestViewFlags(t *testing.T) {
	parse := func(args ...string) (plan.View, error) {
		var flags viewFlags
		cmd := new(cobra.Command)
		flags.register(cmd)
		if err := cmd.ParseFlags(args); err != nil {
			t.Fatal(err)
		}
		return flags.parse()
	}
	got, err := parse("--only", "ring, topk", "--metrics", "loss,auc", "--label", "lr=0.1=slow", "--label", "lr=1 = η=1",
		"--limit", "loss=:2", "--scale", "loss=log", "--limit", "r2=-1:", "--axis-label", "rounds=t=1..T")
	want := plan.View{
		Only: []string{"ring, topk"}, Metrics: []string{"loss", "auc"}, Labels: map[string]string{"lr=0.1": "slow", "lr=1": "η=1"},
		Axes: map[string]plan.Axis{"loss": {Max: new(2.0), Scale: "log"}, "r2": {Min: new(-1.0)}, "rounds": {Label: "t=1..T"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v", got, err)
	}
	for _, line := range []string{
		"--label x", "--limit loss", "--limit loss=2", "--limit loss=:", "--limit loss=0,5:2", "--scale log",
	} {
		args := strings.Fields(line)
		if _, err := parse(args...); err == nil || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}
