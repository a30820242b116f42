// Package images decodes image files into samples of one shape, and resizes them.
//
// All headers are checked before any memory is taken for pixels. The files are then decoded a few at a time, straight
// into their places, so a photo is at its full size only while it is being resized.
package images

import (
	"fmt"
	"image"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

const (
	// concurrentBytes bounds the memory of the images that are being decoded at once, unless one alone needs more.
	concurrentBytes = 1 << 30
	// largeBytes is the memory from which an image is collected at once, so that photos do not pile up as garbage.
	largeBytes = 16 << 20
	// largePixels is the size from which images that are not resized get a note.
	largePixels = 512 * 512
)

// List is the images of one set.
type List struct {
	Paths  []string
	Labels []string // one for each path
}

// Read decodes lists of one or more images each into the given shape. If that is zero, the first list decides it: its
// images have one channel if all are grey, and the size of the first unless they are resized.
// An error lists the bad files of all the lists.
func Read(lists []List, shape [3]int, q raw.Request) ([]*raw.Samples, error) {
	var all []file
	for _, list := range lists {
		for _, path := range list.Paths {
			all = append(all, file{path: path})
		}
	}
	open := shape == [3]int{}
	if !open && (shape[0] != 1 && shape[0] != 3) {
		return nil, fmt.Errorf("%s: this is an image, and the model takes %s", all[0].path, flat.Dimensions(shape[:]))
	}
	inParallel(len(all), runtime.GOMAXPROCS(0), func(i int) { all[i].problem = all[i].readHeader(q) })
	size, misfits := commonSize(all, shape, q)
	if len(misfits) > 0 || slices.ContainsFunc(all, isBad) {
		return nil, refusal(all, misfits, decodeSome(all), q)
	}
	workers, scratch, err := planDecoding(all, size)
	if err != nil {
		return nil, err
	}
	if open {
		shape = [3]int{channelsOf(all[:len(lists[0].Paths)], q), size.Y, size.X}
	}
	sets := make([]*raw.Samples, len(lists))
	rest := all
	for i, list := range lists {
		own := rest[:len(list.Paths)]
		rest = rest[len(own):]
		sets[i], err = newSet(own, list.Labels, shape, scratch, q)
		if err != nil {
			return nil, fmt.Errorf("%s and the images beside it: %w; a small data.resize needs less", own[0].path, err)
		}
		inParallel(len(own), workers, func(sample int) { own[sample].problem = own[sample].decodeInto(sets[i], sample) })
	}
	if slices.ContainsFunc(all, isBad) {
		return nil, refusal(all, nil, true, q)
	}
	noteFiles(all, q)
	if open && !q.Resizes() && size.X*size.Y >= largePixels {
		q.Notef("images of %d×%d pixels make a large model; data.resize = %d would shrink them", size.X, size.Y, usualSide)
	}
	return sets, nil
}

func isBad(f file) bool { return f.problem != nil }

// inParallel calls do with 0 to n-1, from so many goroutines.
func inParallel(n, workers int, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(workers, n) {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
				do(int(i))
			}
		})
	}
	group.Wait()
}

// planDecoding returns how many images to decode at once, and the memory that this takes.
func planDecoding(all []file, size image.Point) (workers int, scratch int64, err error) {
	var largest *file
	var each int64
	for i := range all {
		f := &all[i]
		if need := f.decodingBytes() + resizingBytes(f.stored, f.turn.size(size)); need > each {
			largest = f
			each = need
		}
	}
	if err := limits.Allow(each); err != nil {
		return 0, 0, fmt.Errorf("%s: the image is %d×%d pixels: %w", largest.path, largest.stored.X, largest.stored.Y, err)
	}
	workers = min(runtime.GOMAXPROCS(0), max(1, int(concurrentBytes/each)))
	for workers > 1 && limits.Allow(2*int64(workers)*each) != nil { // leave as much again for the samples
		workers /= 2
	}
	return workers, int64(workers) * each, nil
}

// channelsOf returns 1 if all the files are grey, and else 3. A palette may list colours that no pixel has.
func channelsOf(files []file, q raw.Request) int {
	if slices.ContainsFunc(files, func(f file) bool { return !f.grey && (!f.paletted || q.FirstRules) }) {
		return 3
	}
	for _, f := range files {
		if f.grey {
			continue
		}
		coloured := false
		_ = f.decode(func(picture image.Image) { coloured = showsColour(picture) }) // an error comes again later
		if coloured {
			return 3
		}
	}
	return 1
}

// newSet returns labelled samples that have room for the files' pixels.
func newSet(files []file, labels []string, shape [3]int, scratch int64, q raw.Request) (*raw.Samples, error) {
	samples := &raw.Samples{Shape: shape}
	var stored int64
	for i, f := range files {
		samples.Labels.Add(labels[i])
		samples.Deep = samples.Deep || f.deep
		stored += f.size
	}
	if !q.Resizes() { // otherwise the user has chosen the size, and not the files
		if _, err := limits.ArrayBytes([]int{len(files), shape[0], shape[1], shape[2]}, 1, stored); err != nil {
			return nil, err
		}
	}
	return samples, allocate(samples, len(files), scratch)
}

// allocate makes room for so many samples, if the limits allow that and some scratch memory besides.
func allocate(dst *raw.Samples, count int, scratch int64) error {
	values := int64(count) * int64(dst.Width())
	size := values
	if dst.Deep {
		size *= 4
	}
	if size > limits.Bytes {
		return fmt.Errorf("%d images of %s take %s, over the limit of %s",
			count, flat.Dimensions(dst.Shape[:]), humanize.IBytes(uint64(size)), humanize.IBytes(limits.Bytes))
	}
	if err := limits.Allow(size + scratch); err != nil {
		return err
	}
	if dst.Deep {
		dst.Floats = make([]float32, values)
	} else {
		dst.Bytes = make([]byte, values)
	}
	return nil
}

func (f *file) decodeInto(dst *raw.Samples, sample int) error {
	if f.decodingBytes() >= largeBytes {
		defer runtime.GC()
	}
	return f.decode(func(picture image.Image) { f.store(dst, sample, picture) })
}

// noteFiles says what was done to some files that the user may not expect.
func noteFiles(all []file, q raw.Request) {
	note := func(what string, applies func(file) bool) {
		first := slices.IndexFunc(all, applies)
		if first < 0 {
			return
		}
		count := 0
		for _, f := range all[first:] {
			if applies(f) {
				count++
			}
		}
		q.Notef("%s: %d of %d images, such as %s", what, count, len(all), all[first].path)
	}
	note("turned as their EXIF tags say", func(f file) bool { return f.turn != orientation{} })
	note("only the first of several frames or pages is read", func(f file) bool { return f.hasMoreFrames })
	if slices.ContainsFunc(all, func(f file) bool { return !f.deep }) {
		note("16 bits among 8, each scaled from its own black to its own white", func(f file) bool { return f.deep })
	}
}
