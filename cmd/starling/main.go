// Command starling runs decentralized, federated and coded learning experiments.
package main

import "github.com/starling-learn/starling/cli"

func main() { cli.Main(cli.Options{}) }
