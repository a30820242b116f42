package experiment

import (
	"errors"
	"strconv"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
)

// checkInit compares the file in model.init, if there is one, with the data that it is to be trained on.
// A file without metadata cannot be compared, and gets at most a warning.
func checkInit(c *configs.Config, data datasets.Schema, where placement) (notes []string, err error) {
	if c.Model.Init == "" {
		return nil, nil
	}
	file, err := modelfile.ReadAbout(c.Model.Init)
	if errors.Is(err, modelfile.ErrForeign) {
		folder := fromconfig.ForNode(c, fromconfig.Data(c), strconv.Itoa(where.local[0])).Path
		if warning := modelfile.FolderOrder(folder, data.Labels); warning != "" && len(c.Data.Classes) == 0 {
			notes = append(notes, "model.init: "+warning)
		}
		return notes, nil
	}
	// A run from before this was checked must still resume.
	if rules := c.Data.Rules; err == nil && (rules == nil || *rules != 1) {
		measured := len(data.Columns) > 0 && len(c.Data.Mean) == 0 && len(c.Data.Std) == 0
		notes, err = modelfile.CheckSchema(c.Model.Init, file.Schema, data, measured)
	}
	return notes, c.Blame("model.init", err)
}
