package configs_test

import (
	"fmt"
	"log"

	"github.com/starling-learn/starling/configs"
)

func Example_load() {
	config, err := configs.Load("quickstart")
	if err != nil {
		log.Fatal(err)
	}
	config.Rounds = 50
	fmt.Println(config.Set("sharing.alhpa=0.2"))
	// Output: --set sharing.alhpa: unknown key "sharing.alhpa"; did you mean "sharing.alpha"?
}
