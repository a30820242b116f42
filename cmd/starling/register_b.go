package main

func init() { moreCommands = append(moreCommands, sweepCommand(), reportCommand()) }
