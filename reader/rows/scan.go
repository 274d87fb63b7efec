package rows

import (
	"cmp"
	"context"
	"runtime"
	"sync"
)

// Summary describes the second pass.
type Summary struct {
	Changes int64
}

// Each calls f for each selected change, on the caller's goroutine: in the order of
// the commits, and within a transaction in that of the WAL. If f returns an error,
// Each stops and returns it. Each may be called again, and then reads the WAL again.
func (r *Reader) Each(ctx context.Context, f func(*Change) error) (Summary, error) {
	return r.replay(ctx, new(parcel), func(p *parcel) (*parcel, error) {
		err := ctx.Err()
		for err == nil && !p.isDone() {
			err = p.some(f)
		}
		if p.isOversized() {
			return new(parcel), err
		}
		p.reset()
		return p, err
	})
}

// Batch collects a [Scan]'s results for a series of consecutive changes, such as
// their text. It is filled on any goroutine, so Add must have no effect outside it.
type Batch interface {
	Add(*Change)
	Reset() // empties the batch for reuse
}

// maxFormatters is more than one goroutine's redo can keep busy.
const maxFormatters = 6

// job is a parcel on its way into a batch.
type job[B Batch] struct {
	parcel *parcel
	batch  B
	filled sync.WaitGroup
}

func (j *job[B]) fill() {
	_ = j.parcel.some(func(c *Change) error {
		j.batch.Add(c)
		return nil
	})
}

// Scan is [Reader.Each] on several cores. Workers turn tuples into values and add
// the changes to batches from newBatch. commit is given the batches in order, and
// must not keep them. It and newBatch are called on the caller's goroutine.
func Scan[B Batch](ctx context.Context, r *Reader, newBatch func() B, commit func(B) error) (Summary, error) {
	workers := min(cmp.Or(max(r.options.Scan.Workers, 0), runtime.GOMAXPROCS(0)), maxFormatters)
	var (
		current    = &job[B]{parcel: new(parcel), batch: newBatch()}
		busy, idle []*job[B]
		stopped    error // why nothing more is committed
	)
	// finish commits the oldest jobs until only some are left.
	finish := func(left int) {
		for ; len(busy) > left; busy = busy[:copy(busy, busy[1:])] {
			j := busy[0]
			for j.filled.Wait(); stopped == nil; j.fill() {
				stopped = cmp.Or(commit(j.batch), ctx.Err())
				if j.batch.Reset(); j.parcel.isDone() {
					break
				}
			}
			if !j.parcel.isOversized() {
				j.parcel.reset()
				idle = append(idle, j)
			}
		}
	}
	summary, err := r.replay(ctx, current.parcel, func(p *parcel) (*parcel, error) {
		if busy = append(busy, current); workers == 1 || p.isOversized() {
			current.fill()
			finish(0)
		} else {
			current.filled.Go(current.fill)
			finish(workers)
		}
		if n := len(idle); n > 0 {
			current, idle = idle[n-1], idle[:n-1]
		} else {
			current = &job[B]{parcel: new(parcel), batch: newBatch()}
		}
		return current.parcel, stopped
	})
	finish(0)
	return summary, cmp.Or(stopped, err)
}
