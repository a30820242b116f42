package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

func serveCommand(own Options, stop *stopper) *cobra.Command {
	var sets overrides
	var address string
	cmd := &cobra.Command{
		Use:   "serve MODEL",
		Short: "Answer inference requests over HTTP",
		Long: "Answer Open Inference Protocol (KServe v2) requests over HTTP, with the model's own answers.\n" +
			"Setting serve.scheme, serve.k, serve.stragglers or serve.errors asks for a coded scheme, which may estimate.",
		Example: "  starling serve model.safetensors\n  starling serve model.safetensors --set serve.scheme=replicate",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, about, err := own.openModel(args[0])
			if err != nil {
				return err
			}
			origin, known, err := configOfModel(args[0], about)
			if err != nil {
				return err
			}
			config := configs.Default()
			config.Seed = origin.Seed
			config.Data = origin.Data
			config.Model.Init = args[0]
			if err := sets.apply(config); err != nil {
				return err
			}
			trainsParity := config.Serve.Scheme == "parity" && config.Serve.ParityModel == ""
			if trainsParity && !known && !sets.touches("data.") {
				return fmt.Errorf("training a parity model needs data, and %s does not say where its is; "+
					"set data.path or serve.parity_model", args[0])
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
	return cmd
}
