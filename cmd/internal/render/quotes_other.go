//go:build !amd64 || purego

package render

func doubleQuotes(dst, text []byte) int { return portableDoubleQuotes(dst, text) }
