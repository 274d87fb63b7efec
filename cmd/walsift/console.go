package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/walsift/walsift/cmd/internal/render"
)

// console is standard output and error, and the progress line that must make way
// for both.
type console struct {
	out, err stream

	mu      sync.Mutex
	shown   int  // the width of the progress line now on the screen
	retired bool // output has begun that a progress line would garble
}

// stream is standard output or error. It remembers its first failure, so that a
// command cannot lose one, and writes nothing after it.
type stream struct {
	console *console
	w       io.Writer
	// displayed means that what is written may be on its way to the screen.
	displayed bool

	mu  sync.Mutex
	bad error
}

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{out: stream{w: stdout}, err: stream{w: stderr}}
	c.out.console, c.err.console = c, c
	_, pipe := stdout.(*pipeWriter) // perhaps to a pager
	c.out.displayed = pipe || isTerminal(stdout)
	return c
}

func (s *stream) Write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bad != nil {
		return 0, s.bad
	}
	if c := s.console; s.displayed || s == &c.err {
		c.mu.Lock()
		c.draw("")
		if s.displayed {
			c.retired = true
			c.mu.Unlock()
		} else {
			defer c.mu.Unlock()
		}
	}
	n, s.bad = s.w.Write(p)
	return n, s.bad
}

// Fd returns the descriptor, for asking whether it is a terminal and how wide.
func (s *stream) Fd() uintptr {
	if f, ok := s.w.(*os.File); ok {
		return f.Fd()
	}
	return ^uintptr(0)
}

func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bad
}

// isTerminal reports whether w, such as c.App.Writer, is a terminal.
func isTerminal(w io.Writer) bool {
	f, ok := w.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(f.Fd()))
}

// showProgress replaces the progress line; an empty one removes it.
func (c *console) showProgress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.retired {
		c.draw(line)
	}
}

// draw uses no escape codes, so that any terminal will do. The caller holds mu.
func (c *console) draw(line string) {
	if line == "" && c.shown == 0 {
		return
	}
	width := utf8.RuneCountInString(line)
	_, _ = io.WriteString(c.err.w, "\r"+line+strings.Repeat(" ", max(c.shown-width, 0))+"\r")
	c.shown = width
}

// printLine writes one line to standard error, with control codes made visible.
func (c *console) printLine(text string) {
	_, _ = io.WriteString(&c.err, render.Safe(text)+"\n")
}

// note tells the user something that is not an error. Any goroutine may call it.
func note(c *cli.Context, format string, args ...any) {
	invocationOf(c).say("note", fmt.Sprintf(format, args...))
}

// say writes a line such as "walsift: error: text".
func (inv *invocation) say(level, text string) {
	program := "walsift"
	if inv.pgWaldump {
		program = "pg_waldump"
	}
	inv.console.printLine(program + ": " + level + ": " + text)
}

// writeReport prints a report in the command's --format.
func writeReport(c *cli.Context, d *render.Document) error {
	format := render.Format(c.String("format"))
	if format == render.FormatHTML {
		d.Source = sourceOf(c, d.Period)
	}
	if err := invocationOf(c).remotes.failure(); err != nil {
		return err
	}
	return render.Write(c.App.Writer, format, d, render.TerminalOf(c.App.Writer))
}
