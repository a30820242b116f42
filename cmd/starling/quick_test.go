//go:build !system

package main

// thorough is set by the build tag "system". The costliest tests then run all their cases.
const thorough = false
