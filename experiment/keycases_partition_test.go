package experiment_test

import (
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"
)

// partitionCases are the keyCases of the keys that divide the data among nodes.
var partitionCases = []keyCase{
	{set: "data.partition=contiguous", changes: the(model)},
	{set: "data.partition=local", changes: the(refusal), says: "{node}"},
	{given: "data.partition=shards", set: "data.shards=1", changes: the(model)},
	{given: "data.partition=dirichlet", set: "data.alpha=5", changes: the(model)},
	{given: onRules2 + "data.partition=shards", set: "data.partition=kshard", changes: the(model)},
	{given: onRules2 + "data.partition=kshard", set: "data.shards=1", changes: the(model)},
	{given: onRules2 + "data.partition=dirichlet", set: "data.balance=true", changes: the(model)},
	{given: onRules2 + "data.partition=dirichlet", set: "data.partition=dirichlet-equal", changes: the(model)},
	{given: onRules2 + "data.partition=dirichlet-equal", set: "data.alpha=5", changes: the(model)},
	{set: "data.seed=2", changes: the(model)},
	{given: onRules2 + "data.path=faces.json data.partition=natural data.images=dark", set: "data.images=light",
		changes: the(model), keeps: the(traffic)},
}

// writeFaces writes a LEAF file in which each of 8 users names two images, and two folders that have those.
func writeFaces(t *testing.T) {
	t.Helper()
	var users []string
	for user := range 8 {
		users = append(users, fmt.Sprintf(`"%d":{"x":["0.png","1.png"],"y":[0,1]}`, user))
	}
	write(t, "faces.json", `{"user_data":{`+strings.Join(users, ",")+"}}")
	for folder, level := range map[string]byte{"dark": 60, "light": 200} {
		for class := range 2 {
			picture := image.NewGray(image.Rect(0, 0, 2, 2))
			picture.Pix[class] = level
			var file strings.Builder
			if err := png.Encode(&file, picture); err != nil {
				t.Fatal(err)
			}
			write(t, fmt.Sprintf("%s/%d.png", folder, class), file.String())
		}
	}
}
