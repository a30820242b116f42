// Command cutmini cuts fashion-mini out of Fashion-MNIST: the first 600 training and
// 100 test images of each class, in their original order.
//
//	cutmini FASHION_MNIST_FOLDER OUTPUT_FOLDER
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
)

const (
	imagesHeader = 16
	labelsHeader = 8
	pixels       = 28 * 28
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: cutmini FASHION_MNIST_FOLDER OUTPUT_FOLDER")
	}
	from, to := os.Args[1], os.Args[2]
	if err := errors.Join(cut(from, to, "train", 600), cut(from, to, "t10k", 100)); err != nil {
		log.Fatal(err)
	}
}

func cut(from, to, part string, perClass int) error {
	imagesName, labelsName := part+"-images-idx3-ubyte.gz", part+"-labels-idx1-ubyte.gz"
	images, err := read(filepath.Join(from, imagesName))
	if err != nil {
		return err
	}
	labels, err := read(filepath.Join(from, labelsName))
	if err != nil {
		return err
	}
	keptImages := bytes.Clone(images[:imagesHeader])
	keptLabels := bytes.Clone(labels[:labelsHeader])
	seen := map[byte]int{}
	for i, label := range labels[labelsHeader:] {
		seen[label]++
		if seen[label] <= perClass {
			keptImages = append(keptImages, images[imagesHeader+i*pixels:][:pixels]...)
			keptLabels = append(keptLabels, label)
		}
	}
	count := len(keptLabels) - labelsHeader
	return errors.Join(
		write(filepath.Join(to, imagesName), keptImages, count),
		write(filepath.Join(to, labelsName), keptLabels, count),
	)
}

func read(path string) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// write sets the number of samples in an IDX file's header, and saves the file gzipped.
func write(path string, idx []byte, count int) error {
	binary.BigEndian.PutUint32(idx[4:], uint32(count))
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, err := w.Write(idx)
	return errors.Join(err, w.Close(), os.WriteFile(path, packed.Bytes(), 0o666))
}
