package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/text/textfile"
)

func keygenCommand(stop *stopper) *cobra.Command {
	var site bool
	cmd := &cobra.Command{
		Use:   "keygen [--site] FILE",
		Short: "Write a new cluster secret, or a site's key",
		Long: "Write a new cluster secret. " +
			"Copy it to every machine and name it in cluster.secret_file. Whoever holds it is trusted.\n\n" +
			"With --site, write a site's private key unless the file exists, and print its public id.\n" +
			"Name the file in cluster.key_file, keep it to yourself, and give the id to all for cluster.sites.",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := stop.beginSaving(); err != nil {
				return err
			}
			if site {
				return printSiteID(cmd.OutOrStdout(), args[0])
			}
			return writeSecret(args[0])
		},
	}
	cmd.Flags().BoolVar(&site, "site", false, "make a key for one site of cluster.sites, and print its id")
	return cmd
}

func writeSecret(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; remove it first if no cluster uses it", path)
	}
	if err != nil {
		return textfile.Blame(path, err)
	}
	_, err = fmt.Fprintln(f, rand.Text()+rand.Text())
	return failed(errors.Join(err, f.Close()))
}

// printSiteID makes the key first, if there is none.
func printSiteID(w io.Writer, path string) error {
	if err := roster.CreateKey(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return textfile.Blame(path, err)
	}
	key, err := roster.ReadKey(path)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, key.ID)
	return failed(err)
}
