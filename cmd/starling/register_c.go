package main

func init() {
	moreCommands = append(moreCommands, graphCommand(), sharedCommand(), importCommand(), exportCommand())
}
