package main

func init() { moreCommands = append(moreCommands, predictCommand()) }
