//go:build system

package main

const thorough = true
