package federated

import (
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
)

func TestAValidationScoreIsTakenFromItsCountsOrRejected(t *testing.T) {
	const (
		counts  = `"tally":{"own":true,"errors":{"samples":4,"squared":36,"absolute":10,"mean":1,"spread":50}}`
		metrics = `"metrics":[{"Name":"loss","Value":2,"Weight":1},{"Name":"rmse","Value":99,"Weight":1}]`
		sound   = metrics + "," + counts
	)
	o := &options{Validates: true, Counted: true}
	read := func(text string) (learning.Outcome, error) { return o.evaluationIn(result{rest: []byte(text)}) }

	outcome, err := read(`{"validation":{` + sound + `}}`)
	if values := outcome.Named().Values(); err != nil || values["validation_rmse"] != 3 || values["validation_loss"] != 2 {
		t.Fatalf("the metrics are %v, and the error %v", values, err)
	}
	for name, validation := range map[string]string{
		"cut short":       `{` + sound,
		"without counts":  `{` + metrics + `}`,
		"without metrics": `{` + counts + `}`,
		"without a loss":  `{` + strings.Replace(sound, "loss", "other", 1) + `}`,
		"not its own":     `{` + strings.Replace(sound, "true", "false", 1) + `}`,
		"negative counts": `{` + strings.Replace(sound, ":4", ":-4", 1) + `}`,
		"nested":          `{` + sound + `,"validation":{` + sound + `}}`,
	} {
		if _, err := read(`{"validation":` + validation + `}`); err == nil {
			t.Errorf("a score that is %s is accepted", name)
		}
	}
}
