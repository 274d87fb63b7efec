package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/walsift/walsift/cmd/internal/rusage"
)

// cacheState is how much of some files is in the page cache.
type cacheState struct {
	pages, cached int64
	hidden        bool // the system does not tell
	inMemory      bool // the files have no device behind them
}

// prepareCache loads the files or evicts them, touching no others, and then
// looks at the outcome.
func prepareCache(ctx context.Context, files []string, want Cache) (cacheState, error) {
	var state cacheState
	for _, path := range files {
		if err := errors.Join(ctx.Err(), setCached(path, want == Warm)); err != nil {
			return state, err
		}
	}
	// Only now, as loading the last file may have pushed out the first.
	for _, path := range files {
		if err := state.inspect(path); err != nil {
			return state, err
		}
	}
	state.inMemory = len(files) > 0 && rusage.InMemory(files[0])
	return state, nil
}

// doubt says why a run that began in this state may not have had the cache that
// its setup names. It returns nothing if it had.
func (s cacheState) doubt(setup Setup, r run) string {
	const slack = 100 // one page or byte in so many may be out of place
	cold := setup.Cache == Cold
	switch {
	case cold && s.inMemory:
		return "the files are on a file system in memory"
	case !s.hidden && cold && s.cached > s.pages/slack:
		return fmt.Sprintf("%d%% of the pages stayed cached; another process may be using the files", 100*s.cached/s.pages)
	case !s.hidden && !cold && s.pages-s.cached > s.pages/slack:
		return fmt.Sprintf("only %d%% of the pages could be kept in memory", 100*s.cached/s.pages)
	case !s.hidden:
		return ""
	case !r.used.HasDevice && cold:
		return "eviction cannot be done or checked on this " + runtime.GOOS + " system"
	case !r.used.HasDevice:
		return "" // the files were loaded a moment ago
	// What the device delivered shows what the cache lacked.
	case cold && r.used.DeviceBytes < r.bytes*9/10:
		return fmt.Sprintf("only %d%% of the bytes came from the device", 100*r.used.DeviceBytes/r.bytes)
	case !cold && !setup.Read.IsDirect() && r.used.DeviceBytes > r.bytes/10:
		return "more than a tenth of the bytes came from the device"
	}
	return ""
}
