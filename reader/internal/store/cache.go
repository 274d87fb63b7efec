package store

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
)

const (
	// cacheSize is how many bytes of remote files are kept, unless readers hold more, or
	// cachedAtLeast of the largest would not fit.
	cacheSize     = 256 << 20
	cachedAtLeast = 4
	// cacheMemory is how many of them are in memory. The rest are in a temporary file.
	cacheMemory = 16 << 20
	cacheBlock  = 64 << 10
	// maxCachedTar is the largest tar that goes through the cache. A larger one, such as a
	// base backup, is mostly of no use, and passes by as a stream.
	maxCachedTar = 64 << 20
)

// cache holds the stored bytes of the remote files that were used last. Each file is
// fetched whole by one goroutine, and any number of readers can follow behind it. So one
// request serves the look at a first page, a worker, and the worker's neighbour.
//
// The bytes are as the service sent them, so what was encrypted still is.
type cache struct {
	mu       sync.Mutex
	objects  map[string]*object // by path
	order    list.List          // of the same, the last used at the front
	reserved int64              // their sizes, however much of each has arrived
	largest  int64
	closed   bool
	fetching sync.WaitGroup

	blocks blockPool
}

// object is a file in the cache. All its fields are guarded by the cache's mutex.
type object struct {
	origin
	cache   *cache
	element *list.Element // nil once it has been dropped
	readers int
	running bool      // its goroutine has not ended
	body    io.Closer // that the goroutine is reading

	arrived sync.Cond
	blocks  []block
	err     error // why no more blocks will arrive; io.EOF once all have
}

func (o *object) reservation() int64 { return (o.info.Size()/cacheBlock + 1) * cacheBlock }

func (c *cache) infoOf(path string) fs.FileInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o := c.objects[path]; o != nil {
		return o.info
	}
	return nil
}

// acquire returns a file's object, which must be released. If the cache lacks it and
// mayFetch is false, it returns nil.
func (c *cache) acquire(from origin, mayFetch bool) *object {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.objects[from.path]
	if o != nil && (o.info.Size() != from.info.Size() || !o.info.ModTime().Equal(from.info.ModTime())) {
		c.drop(o) // a follower has listed a newer version
		o = nil
	}
	switch {
	case o != nil:
		c.order.MoveToFront(o.element)
	case !mayFetch:
		return nil
	case c.closed:
		o = &object{origin: from, cache: c, err: fs.ErrClosed}
	default:
		o = c.add(from)
	}
	o.readers++
	return o
}

func (c *cache) add(from origin) *object {
	o := &object{origin: from, cache: c, running: true}
	o.arrived.L = &c.mu
	if from.isSegment() {
		c.largest = max(c.largest, o.reservation())
	}
	c.reserved += o.reservation()
	for e := c.order.Back(); e != nil && c.reserved > max(cacheSize, cachedAtLeast*c.largest); {
		old := e.Value.(*object)
		if e = e.Prev(); old.readers == 0 {
			c.drop(old)
		}
	}
	if c.objects == nil {
		c.objects = map[string]*object{}
	}
	c.objects[o.path], o.element = o, c.order.PushFront(o)
	c.fetching.Go(o.fetch)
	return o
}

func (c *cache) release(o *object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o.readers--
	// Of a file that is no segment, a look at the start is usually all that is wanted.
	isWanted := o.info.Size() <= cacheBlock || o.isSegment() || o.isSmallTar()
	if o.readers == 0 && (o.err == nil && !isWanted || errors.Is(o.err, fs.ErrNotExist)) {
		c.drop(o)
	}
	c.tidy(o)
}

// drop takes an object out of the cache. Its readers, if it has any, can still finish.
func (c *cache) drop(o *object) {
	if o.element != nil {
		c.order.Remove(o.element)
		delete(c.objects, o.path)
		o.element, c.reserved = nil, c.reserved-o.reservation()
	}
	c.tidy(o)
}

// tidy stops the fetch of an object that nobody can read any more, and frees its blocks.
func (c *cache) tidy(o *object) {
	if o.element != nil || o.readers > 0 {
		return
	}
	o.closeBody()
	if !o.running {
		c.blocks.put(o.blocks)
		o.blocks = nil
	}
}

func (o *object) closeBody() {
	if o.body != nil {
		_ = o.body.Close() // it was only read
		o.body = nil
	}
}

// fetch is the body of an object's goroutine.
func (o *object) fetch() {
	err := o.download()
	c := o.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if o.err, o.running = err, false; err == io.EOF {
		c.largest = max(c.largest, o.reservation())
	}
	o.closeBody()
	o.arrived.Broadcast()
	c.tidy(o)
}

func (o *object) download() error {
	body, err := o.fsys.Open(o.name)
	if err != nil {
		return err
	}
	if !o.update(func() { o.body = body }) {
		return fs.ErrClosed
	}
	buffer := make([]byte, min(cacheBlock, o.info.Size()))
	for left := o.info.Size(); left > 0; left -= cacheBlock {
		data := buffer[:min(cacheBlock, left)]
		if n, err := readFull(body, data); n < len(data) && err == io.EOF {
			return errShortBody
		} else if n < len(data) {
			return err
		}
		b, err := o.cache.blocks.write(data)
		if err != nil {
			return &Failure{o.path, err} // a missing TMPDIR must not pass for a missing file
		}
		if !o.update(func() { o.blocks = append(o.blocks, b) }) {
			return fs.ErrClosed
		}
	}
	return io.EOF
}

// update makes a change under the lock, and reports whether the object is still of use.
func (o *object) update(change func()) bool {
	o.cache.mu.Lock()
	defer o.cache.mu.Unlock()
	change()
	o.arrived.Broadcast()
	return o.element != nil || o.readers > 0
}

// readAt waits until the bytes have arrived. It returns io.EOF only at the listed size.
func (o *object) readAt(p []byte, off int64) (n int, err error) {
	for n < len(p) {
		at := off + int64(n)
		if at >= o.info.Size() {
			return n, io.EOF
		}
		b, err := o.await(int(at / cacheBlock))
		if err != nil {
			return n, err
		}
		part := p[n:][:min(int64(len(p)-n), cacheBlock-at%cacheBlock, o.info.Size()-at)]
		if err := o.cache.blocks.read(b, part, at%cacheBlock); err != nil {
			return n, &Failure{o.path, err}
		}
		n += len(part)
	}
	return n, nil
}

func (o *object) await(i int) (block, error) {
	o.cache.mu.Lock()
	defer o.cache.mu.Unlock()
	for i >= len(o.blocks) {
		if o.err != nil {
			return block{}, o.err
		}
		o.arrived.Wait()
	}
	return o.blocks[i], nil
}

// close stops every fetch, and removes the temporary file.
func (c *cache) close() error {
	c.mu.Lock()
	c.closed = true
	for _, o := range c.objects {
		o.closeBody()
		c.drop(o)
	}
	c.mu.Unlock()
	c.fetching.Wait()
	return c.blocks.spool.close()
}

// block is cacheBlock bytes of memory, or else of the temporary file.
type block struct {
	memory *[cacheBlock]byte
	offset int64
}

// blockPool reuses its blocks, so that fetching makes no garbage.
type blockPool struct {
	mu               sync.Mutex
	inMemory, onDisk []block // the free ones
	memory           int     // bytes allocated
	spool            tempFile
}

func (p *blockPool) get() (b block, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.inMemory) > 0:
		b, p.inMemory = p.inMemory[len(p.inMemory)-1], p.inMemory[:len(p.inMemory)-1]
	case p.memory < cacheMemory:
		b.memory, p.memory = new([cacheBlock]byte), p.memory+cacheBlock
	case len(p.onDisk) > 0:
		b, p.onDisk = p.onDisk[len(p.onDisk)-1], p.onDisk[:len(p.onDisk)-1]
	default:
		err = p.spool.create()
		b.offset, p.spool.size = p.spool.size, p.spool.size+cacheBlock
	}
	return b, err
}

func (p *blockPool) put(blocks []block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range blocks {
		if b.memory != nil {
			p.inMemory = append(p.inMemory, b)
		} else {
			p.onDisk = append(p.onDisk, b)
		}
	}
}

func (p *blockPool) write(data []byte) (block, error) {
	b, err := p.get()
	switch {
	case err != nil:
	case b.memory != nil:
		copy(b.memory[:], data)
	default:
		if _, err = p.spool.file.WriteAt(data, b.offset); err != nil {
			err = errTempWrite(err)
		}
	}
	return b, err
}

func (p *blockPool) read(b block, into []byte, off int64) error {
	if b.memory != nil {
		copy(into, b.memory[off:])
	} else if _, err := p.spool.file.ReadAt(into, b.offset+off); err != nil {
		return fmt.Errorf("cannot read a temporary file: %w", err)
	}
	return nil
}
