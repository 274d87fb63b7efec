package main

import (
	"cmp"
	"os"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/s3test"
)

func TestMain(m *testing.M) {
	_, stop, err := s3test.Isolate()
	defer stop()
	home, homeErr := os.MkdirTemp("", "walsift-home")
	defer os.RemoveAll(home)
	if err = cmp.Or(err, homeErr, os.Setenv("HOME", home)); err != nil {
		panic(err)
	}
	m.Run()
}
