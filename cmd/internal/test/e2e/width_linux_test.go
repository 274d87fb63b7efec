package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

func TestReportsFitEightyColumns(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"find", "names", "stats --by relation", "stats --by table"} {
		for _, name := range []string{"incident-18", "all-18"} {
			screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
			if err != nil {
				t.Skip(err)
			}
			check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
			check(t, unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
			n, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
			check(t, err)
			terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_WRONLY|unix.O_NOCTTY, 0)
			check(t, err)
			cmd := walsiftCommand(append(strings.Fields(command), captured(t, name).Dir)...)
			cmd.Stdout, cmd.Env = terminal, append(cmd.Env, "NO_COLOR=1")
			running := pgtest.Spawn(t, cmd)
			check(t, terminal.Close())
			shown, _ := io.ReadAll(screen) // it ends with EIO once the program has gone
			check(t, screen.Close())
			if running.Wait().OK(t); !strings.Contains(string(shown), "-----  -") {
				t.Errorf("%s of %s shows no table: %s", command, name, shown)
			}
			for line := range strings.SplitSeq(string(shown), "\r\n") {
				if utf8.RuneCountInString(line) > 80 {
					t.Errorf("%s of %s is too wide: %s", command, name, line)
				}
			}
		}
	}
}
