//go:build !linux

package redo

func preferHugePages([]heapPage) {}
