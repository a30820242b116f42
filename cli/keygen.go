package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/text/textfile"
)

func keygenCommand(stop *stopper) *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new cluster secret",
		Long: "Write a new cluster secret. " +
			"Copy it to every machine and name it in cluster.secret_file. Whoever holds it is trusted.",
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := stop.beginSaving(); err != nil {
				return err
			}
			f, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already; remove it first if no cluster uses it", args[0])
			}
			if err != nil {
				return textfile.Blame(args[0], err)
			}
			_, err = fmt.Fprintln(f, rand.Text()+rand.Text())
			return failed(errors.Join(err, f.Close()))
		},
	}
}
