//go:build !system

package main

// thorough is set by the build tag "system". The slowest tests run only then, or with all their cases.
const thorough = false
