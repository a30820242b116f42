package datasets

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/cifar"
	"github.com/starling-learn/starling/datasets/internal/download"
	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/text/suggest"
)

//go:generate go run ./internal/cutmini /usr/share/datasets/fashion-mnist fashion-mini

//go:embed fashion-mini/*.gz
var embedded embed.FS

// miniName is the set that is built into the program, and the default.
const miniName = "fashion-mini"

// Entry is a data set that is known by name.
type Entry struct {
	Name        string
	Description string

	classes   []string // the names of the labels 0, 1 and so on
	urls      []string // folders that hold the files, in the order in which they are tried
	files     []download.File
	installed string // where a system package puts it
	timing    download.Timing
}

// idxFiles lists the four files of a set like MNIST, given their MD5 sums.
func idxFiles(trainImages, trainLabels, testImages, testLabels string) []download.File {
	return []download.File{
		{Name: "train-images-idx3-ubyte.gz", MD5: trainImages},
		{Name: "train-labels-idx1-ubyte.gz", MD5: trainLabels},
		{Name: "t10k-images-idx3-ubyte.gz", MD5: testImages},
		{Name: "t10k-labels-idx1-ubyte.gz", MD5: testLabels},
	}
}

// Catalogue lists the data sets that Load knows by name.
func Catalogue() []Entry {
	fashion := []string{
		"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
	}
	return []Entry{{
		Name:        miniName,
		Description: "a tenth of Fashion-MNIST: 6,000 + 1,000 images",
		classes:     fashion,
	}, {
		Name:        "fashion-mnist",
		Description: "clothing, by Zalando Research: 60,000 + 10,000 images, 1×28×28",
		classes:     fashion,
		urls: []string{
			"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
			"https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
		},
		installed: "/usr/share/datasets/fashion-mnist",
		files: idxFiles("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe",
			"bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
	}, {
		Name:        "mnist",
		Description: "handwritten digits, by LeCun, Cortes and Burges: 60,000 + 10,000 images, 1×28×28",
		urls: []string{
			"https://ossci-datasets.s3.amazonaws.com/mnist/",
			"https://storage.googleapis.com/cvdf-datasets/mnist/",
		},
		files: idxFiles("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432",
			"9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
	}, {
		Name:        "kmnist",
		Description: "cursive Japanese, by ROIS-DS CODH: 60,000 + 10,000 images, 1×28×28",
		classes:     strings.Fields("o ki su tsu na ha ma ya re wo"),
		urls:        []string{"http://codh.rois.ac.jp/kmnist/dataset/kmnist/"},
		files: idxFiles("bdb82020997e1d708af4cf47b453dcf7", "e144d726b3acfaa3e44228e80efcd344",
			"5c965bf0a639b31b8f53240b1b52f4d7", "7320c461ea6c1c855c0b718fb2a4b134"),
	}, {
		Name:        "cifar10",
		Description: "photographs, by Krizhevsky, Nair and Hinton: 50,000 + 10,000 images, 3×32×32",
		classes:     strings.Fields("airplane automobile bird cat deer dog frog horse ship truck"),
		urls:        []string{"https://www.cs.toronto.edu/~kriz/"},
		files:       []download.File{{Name: cifar.Archive, MD5: "c32a1d4ab5d03f1284b67883e8d87530"}},
	}}
}

func lookup(name string) (Entry, error) {
	var names []string
	for _, e := range Catalogue() {
		if e.Name == name {
			return e, nil
		}
		names = append(names, e.Name)
	}
	return Entry{}, suggest.Unknown("data set", name, names)
}

// cache returns the folder that downloads of this set go to.
func (e Entry) cache() (string, error) {
	if root := os.Getenv("STARLING_CACHE"); root != "" {
		return filepath.Join(root, e.Name), nil
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no cache folder (%w); set STARLING_CACHE", err)
	}
	return filepath.Join(root, "starling", e.Name), nil
}

// Location returns the folder that holds the set, "embedded", or "" if it has to be downloaded.
func (e Entry) Location() string {
	if e.Name == miniName {
		return "embedded"
	}
	cache, _ := e.cache()
	for _, dir := range []string{cache, e.installed} {
		missing := func(f download.File) bool {
			_, err := os.Stat(filepath.Join(dir, f.Name))
			return err != nil
		}
		if dir != "" && !slices.ContainsFunc(e.files, missing) {
			return dir
		}
	}
	return ""
}

// readNamed reads a set from wherever it is on this machine.
func (r *reader) readNamed(e Entry) (train, test *raw.Samples, err error) {
	switch dir := e.Location(); {
	case e.Name == miniName:
		mini, _ := fs.Sub(embedded, miniName)
		train, test, err = r.readBinaryFile(files.Folder{FS: mini, Path: miniName}, "train-images-idx3-ubyte.gz")
	case dir != "":
		train, test, err = r.readBinaryFolder(dir)
	default:
		err = fmt.Errorf("%s is not on this machine; "+
			"download it with `starling data get %[1]s`, or set data.path to a copy", e.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	return train, test, r.resize(e.Name, train, test)
}

// nameClasses replaces numeric labels by the set's names for them.
func (e Entry) nameClasses(s *Schema) {
	for class, label := range s.Labels {
		if i, err := strconv.Atoi(label); err == nil && i >= 0 && i < len(e.classes) {
			s.Classes[class] = e.classes[i]
		}
	}
}
