// Package s3test is a stand-in for object storage on 127.0.0.1, which can be made to fail in
// the ways that a network or a service does. It checks no signatures.
package s3test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Server has any bucket in which something has been put.
type Server struct {
	URL string

	http *httptest.Server
	done chan struct{}

	mu       sync.Mutex
	objects  map[string]object // by BUCKET/KEY
	versions int
	settings Settings
	inFlight int
	traffic  Traffic
}

// Settings say how a [Server] answers.
type Settings struct {
	Delay    time.Duration // before each answer
	PageSize int           // of a listing; 1,000 if zero
	// Fault, if set, chooses the fault of each request, or nil. Its calls take turns.
	Fault func(Request) Fault
}

// Request is what a client asked for.
type Request struct {
	Method string
	Path   string // BUCKET/KEY, or BUCKET/PREFIX for a listing
	IsList bool
	Query  url.Values
	Header http.Header
}

// Traffic is what a [Server] has been asked, and has sent.
type Traffic struct {
	Requests     []Request
	Bytes        int64 // of objects
	MostInFlight int
}

type object struct {
	data    []byte
	file    string // has the data, if set
	size    int64
	version int
}

func (o object) etag() string        { return fmt.Sprintf(`"%032x"`, o.version) }
func (o object) modified() time.Time { return time.Unix(1_700_000_000+int64(o.version), 0).UTC() }

// Start starts a server, which must be closed.
func Start() *Server {
	s := &Server{objects: map[string]object{}, done: make(chan struct{})}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Close ends the requests that are stalled, and stops the server.
func (s *Server) Close() {
	close(s.done)
	s.http.Close()
}

// Set changes how the server answers, and forgets the traffic so far.
func (s *Server) Set(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings, s.traffic = settings, Traffic{}
}

// Traffic returns that since the last call of Set.
func (s *Server) Traffic() Traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.traffic
}

// Put stores an object at BUCKET/KEY.
func (s *Server) Put(path string, data []byte) {
	s.put(path, object{data: data, size: int64(len(data))})
}

// PutDir serves the files under dir at BUCKET/PREFIX. They must not change.
func (s *Server) PutDir(path, dir string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		info, err := e.Info()
		if err == nil {
			s.put(path+"/"+name, object{file: filepath.Join(dir, name), size: info.Size()})
		}
		return err
	})
}

func (s *Server) put(path string, o object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions++
	o.version = s.versions
	s.objects[path] = o
}

// Delete removes an object.
func (s *Server) Delete(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, path)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	request := Request{Method: r.Method, Path: bucket + "/" + key, IsList: key == "", Query: r.URL.Query(), Header: r.Header.Clone()}
	request.Path += request.Query.Get("prefix")

	s.mu.Lock()
	settings, fault := s.settings, Fault(nil)
	s.inFlight++
	s.traffic.Requests, s.traffic.MostInFlight = append(s.traffic.Requests, request), max(s.traffic.MostInFlight, s.inFlight)
	if settings.Fault != nil {
		fault = settings.Fault(request)
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight--
	}()

	time.Sleep(settings.Delay)
	x := &Exchange{W: w, R: r, done: s.done, Serve: func(w http.ResponseWriter) {
		if request.IsList {
			s.list(w, bucket, request.Query, settings.PageSize)
		} else {
			s.get(w, r, request.Path)
		}
	}}
	if fault == nil {
		x.Serve(w)
	} else {
		fault(x)
	}
}

func (s *Server) get(w http.ResponseWriter, r *http.Request, path string) {
	s.mu.Lock()
	o, ok := s.objects[path]
	s.mu.Unlock()
	if !ok {
		writeError(w, http.StatusNotFound, "NoSuchKey")
		return
	}
	content := io.ReadSeeker(bytes.NewReader(o.data))
	if o.file != "" {
		f, err := os.Open(o.file)
		if err != nil {
			writeError(w, http.StatusInternalServerError, "InternalError")
			return
		}
		defer f.Close()
		content = f
	}
	w.Header().Set("ETag", o.etag())
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(countingWriter{w, s}, r, "", o.modified(), content)
}

type countingWriter struct {
	http.ResponseWriter
	server *Server
}

// ReadFrom lets the system send a file, so that a benchmark measures the client.
func (w countingWriter) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	w.server.traffic.Bytes += n
	return n, err
}

type listing struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	Name, Prefix          string
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
	Contents              []listedObject
	CommonPrefixes        []struct{ Prefix string }
}

type listedObject struct {
	Key, ETag    string
	Size         int64
	LastModified time.Time
}

func (s *Server) list(w http.ResponseWriter, bucket string, query url.Values, pageSize int) {
	s.mu.Lock()
	objects := maps.Clone(s.objects)
	s.mu.Unlock()
	if pageSize == 0 {
		pageSize = 1000
	}
	page, exists := listing{Name: bucket, Prefix: query.Get("prefix")}, false
	token, last := query.Get("continuation-token"), ""
	for _, path := range slices.Sorted(maps.Keys(objects)) {
		key, inBucket := strings.CutPrefix(path, bucket+"/")
		rest, matches := strings.CutPrefix(key, page.Prefix)
		if exists = exists || inBucket; !inBucket || !matches || key <= query.Get("start-after") {
			continue
		}
		part, _, isDeeper := strings.Cut(rest, "/")
		if isDeeper = isDeeper && query.Get("delimiter") == "/"; isDeeper {
			key = page.Prefix + part + "/"
		}
		if key == last || key <= token {
			continue
		}
		if len(page.Contents)+len(page.CommonPrefixes) == pageSize {
			page.IsTruncated, page.NextContinuationToken = true, last
			break
		}
		if last = key; isDeeper {
			page.CommonPrefixes = append(page.CommonPrefixes, struct{ Prefix string }{key})
		} else {
			o := objects[path]
			page.Contents = append(page.Contents, listedObject{key, o.etag(), o.size, o.modified()})
		}
	}
	if !exists {
		writeError(w, http.StatusNotFound, "NoSuchBucket")
		return
	}
	_ = xml.NewEncoder(w).Encode(page) // the client may have gone
}

func writeError(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>A test asked for this.</Message></Error>", code)
}
