package cli

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

func serveCommand(own Options, stop *stopper) *cobra.Command {
	var sets overrides
	var address, source string
	cmd := &cobra.Command{
		Use:   "serve MODEL",
		Short: "Answer inference requests over HTTP",
		Long: "Answer Open Inference Protocol (KServe v2) requests over HTTP, with the model's own answers.\n" +
			"Setting serve.scheme, serve.k, serve.stragglers or serve.errors asks for a coded scheme, which may estimate.\n" +
			"For a file saved from PyTorch, say what it holds with --set model.name=... and the like,\n" +
			"and how to feed it with --data or the [data] keys.",
		Example: "  starling serve model.safetensors\n" +
			"  starling serve model.safetensors --set serve.scheme=replicate",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := own.findModel(cmd, args[0], source, sets)
			if err != nil {
				return err
			}
			described, remove, err := own.describedModel(cmd, args[0], source, sets)
			if err != nil {
				return err
			}
			defer remove()
			if _, _, err := own.openModel(described); err != nil {
				return err
			}
			config, err := f.servingConfig(described, sets)
			if err != nil {
				return err
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("%w; choose another --listen", err)
			}
			o := experiment.Options{Notice: func(message string) {
				// Loading says nothing and watches no context. By the first notice it is over, and no request has begun.
				_ = stop.beginSaving() // Serve sees the same stop in its context
				fmt.Fprintln(cmd.ErrOrStderr(), message)
			}}
			return failed(experiment.Serve(cmd.Context(), config, listener, o))
		},
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8000", "the `address` to listen on")
	cmd.Flags().StringVar(&source, "data", "",
		"the `name` or path of the data that a file from PyTorch was trained on, or to train a parity model on")
	return cmd
}

// servingConfig returns the config that serves the file, given the path of one that says what it holds.
// Of the file's run it takes only the seed and the data, so that a scheme which was measured there is not asked for here.
func (f *modelFile) servingConfig(described string, sets overrides) (*configs.Config, error) {
	config := configs.Default()
	config.Seed = f.config.Seed
	config.Data = f.config.Data
	config.Model.Init = described
	if f.foreign { // these keys have done their work, in describing it
		sets = slices.DeleteFunc(slices.Clone(sets), func(assignment string) bool {
			return strings.HasPrefix(assignment, "model.") || strings.HasPrefix(assignment, "data.")
		})
	}
	if err := sets.apply(config); err != nil {
		return nil, err
	}
	switch trainsParity := config.Serve.Scheme == "parity" && config.Serve.ParityModel == ""; {
	case trainsParity && f.foreign:
		return nil, fmt.Errorf("a parity model is trained only for a file that Starling wrote, and %s is not one; "+
			"set serve.parity_model, or choose another serve.scheme", f.path)
	case trainsParity && !f.fromRun && f.source == "" && !sets.touches("data."):
		return nil, fmt.Errorf("training a parity model needs data, and %s does not say where its is; "+
			"set data.path or serve.parity_model", f.path)
	case !trainsParity && !f.foreign && f.source != "":
		return nil, fmt.Errorf("--data is for files without metadata, and %s says itself how to feed it", f.path)
	}
	return config, nil
}
