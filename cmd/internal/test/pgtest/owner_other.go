//go:build !unix

package pgtest

import "os/exec"

// AsOwner makes cmd run under the servers' account, which here is our own.
func AsOwner(_ T, cmd *exec.Cmd) *exec.Cmd { return cmd }

// Own hands a file or a tree to the servers' account, which here is our own.
func Own(T, string) {}
