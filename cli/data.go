package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

func dataCommand(stop *stopper) *cobra.Command {
	return group("data", "List, download and inspect data sets",
		dataListCommand(), dataGetCommand(stop), dataInfoCommand())
}

func dataListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the data sets that are known by name",
		Args:  arguments(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			for _, e := range datasets.Catalogue() {
				location := cmp.Or(e.Location(), "not downloaded")
				fmt.Fprintf(cmd.OutOrStdout(), "%-14s %s\n%-14s %s\n", e.Name, e.Description, "", location)
			}
		},
	}
}

func isNamedSet(name string) bool {
	return slices.ContainsFunc(datasets.Catalogue(), func(e datasets.Entry) bool { return e.Name == name })
}

func dataGetCommand(stop *stopper) *cobra.Command {
	var o datasets.DownloadOptions
	cmd := &cobra.Command{
		Use:   "get NAME",
		Short: "Download a data set into the cache",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := stop.beginSaving(); err != nil {
				return err
			}
			display := newDisplay(cmd.ErrOrStderr())
			current := ""
			o.Progress = func(file string, done, total int64) {
				if file != current {
					display.close()
					current = file
				}
				display.show(file+"  "+humanize.Bytes(uint64(done)), done, total)
			}
			dir, err := datasets.Download(cmd.Context(), args[0], o)
			display.close()
			if !isNamedSet(args[0]) {
				return err // the name is at fault
			}
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return failed(err)
		},
	}
	cmd.Flags().StringVar(&o.From, "from", "", "the `URL` of a folder that mirrors the set's files")
	return cmd
}

// selectData points a config at a named set, or at a file or folder.
func selectData(config *configs.Config, nameOrPath string) {
	config.Data.TestPath = ""
	if isNamedSet(nameOrPath) {
		config.Data.Name = nameOrPath
		config.Data.Path = ""
	} else {
		config.Data.Name = configs.Default().Data.Name
		config.Data.Path = nameOrPath
	}
}

func dataInfoCommand() *cobra.Command {
	var sets overrides
	cmd := &cobra.Command{
		Use:   "info [NAME | PATH]",
		Short: "Read a data set, and print its size and classes",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config := configs.Default()
			if len(args) == 1 {
				selectData(config, args[0])
			}
			if err := sets.apply(config); err != nil {
				return err
			}
			d, err := datasets.Load(fromconfig.Data(config))
			if err == nil {
				printData(cmd.OutOrStdout(), d)
			}
			return err
		},
	}
	sets.register(cmd)
	return cmd
}

// printColumns describes the columns of a table.
func printColumns(w io.Writer, s datasets.Schema) {
	at := 0 // the column's first feature; one with categories has a feature for each
	for _, c := range s.Columns {
		if len(c.Categories) > 0 {
			fmt.Fprintf(w, "column       %q: one of %q\n", c.Name, c.Categories)
		} else {
			fmt.Fprintf(w, "column       %q: mean %.6g, std %.6g\n", c.Name, s.Mean[at], s.Std[at])
		}
		at += max(1, len(c.Categories))
	}
	if s.LabelColumn != "" {
		fmt.Fprintf(w, "label        %q\n", s.LabelColumn)
	}
}

func printData(w io.Writer, d *datasets.Dataset) {
	validation := ""
	if d.Validation != nil {
		validation = fmt.Sprintf("%d validation, ", d.Validation.Len())
	}
	fmt.Fprintf(w, "samples      %d training, %s%d test\n", d.Train.Len(), validation, d.Test.Len())
	fmt.Fprintf(w, "shape        %s\n", flat.Dimensions(d.Schema.Shape[:]))
	printColumns(w, d.Schema)
	fmt.Fprintf(w, "fingerprint  %.16s\n", d.Fingerprint())
	for _, note := range d.Notes {
		fmt.Fprintf(w, "note         %s\n", note)
	}
	if target := d.Schema.Target; target != nil {
		fmt.Fprintf(w, "target       mean %.6g, std %.6g\n", target.Mean, target.Std)
		return
	}
	count := func(s *datasets.Set) []int {
		return learning.Whole(s).Labels(len(d.Schema.Classes))
	}
	train := count(d.Train)
	test := count(d.Test)
	fmt.Fprintf(w, "\n%5s %9s %9s  %s\n", "class", "training", "test", "name")
	for class, name := range d.Schema.Classes {
		fmt.Fprintf(w, "%5d %9d %9d  %q\n", class, train[class], test[class], name)
	}
}
