package runlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/system/atomicfile"
)

// The files that only a run on private data has.
const (
	AgreedFile = "agreed.json" // at the top, under data.agree
	RowsFile   = "rows.json"   // in a node's folder
)

// Agreed is agreed.json: what the sites have settled by exchanging totals.
type Agreed struct {
	Format    int                 `json:"format"`
	Agreement *datasets.Agreement `json:"agreement"`
	// Sites is the roster by which the agreement numbers the nodes, if there is one.
	Sites Members `json:"sites,omitempty"`
}

// Agreement returns that of the earlier run in this folder, or nil if there is none.
func (f *Folder) Agreement() (*Agreed, error) {
	// A machine that is new to the run goes by machine 0's.
	for _, path := range []string{f.Path(AgreedFile), filepath.Join(f.Dir, AgreedFile)} {
		var stored Agreed
		err := readJSON(path, &stored, &stored.Format)
		if err == nil && stored.Agreement == nil {
			err = fmt.Errorf("%s: it holds no agreement", path)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return &stored, err
		}
	}
	return nil, nil
}

// Rows is rows.json: fingerprints of the private samples that a node was given. They are sent nowhere.
// The file lies in the node's folder, so that it follows the node to another machine.
type Rows struct {
	Format int    `json:"format"`
	Train  string `json:"train,omitempty"`
	Test   string `json:"test,omitempty"`
}

// Rows returns those of the earlier run, or nil if it stored none.
func (n *Node) Rows() (*Rows, error) {
	rows := new(Rows)
	err := readJSON(n.Path(RowsFile), rows, &rows.Format)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return rows, err
}

// WriteRows stores the fingerprints. The node's folder must exist.
func (n *Node) WriteRows(train, test string) error {
	text, _ := json.Marshal(Rows{Format: Format, Train: train, Test: test}) // it holds only text and a number
	return atomicfile.WriteDurable(n.Path(RowsFile), atomicfile.Bytes(append(text, '\n')))
}
