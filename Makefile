VERSION   ?= $(patsubst v%,%,$(shell git describe --tags --always --dirty))
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
PGO_PLATFORMS ?= $(PLATFORMS)
FUZZ      ?= .
FUZZTIME  ?= 30s
BENCH_DIR ?= .cache/bench
RUNS      ?= 5
ROWS      ?=
WALSIFT_TOOLS ?= /opt/walsift

# Were it named default.pgo, go test ./... would compile every dependency twice.
PROFILE = cmd/walsift/release.pgo

# The tag leaves out urfave/cli's Markdown library, which is unused and slows start-up.
GOBUILD = CGO_ENABLED=0 go build -tags urfave_cli_no_docs -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build test lint fuzz bench pgo dist clean

build:
	$(GOBUILD) -pgo=$(PROFILE) -o walsift ./cmd/walsift

test:
	go test ./...

lint:
	golangci-lint run ./...

# Runs each fuzz target whose name matches FUZZ, one after another. Uncapped, minimising would take most of the time.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		listed=$$(go test -list '^Fuzz' $$package); \
		for target in $$(echo "$$listed" | grep '^Fuzz' | grep -E '$(FUZZ)'); do \
			echo "== $$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$package; \
		done; \
	done

bench: build
	go build -o .cache/peerbench ./cmd/internal/test/peerbench
	WALSIFT_PG_ROOT=$${WALSIFT_PG_ROOT:-$(WALSIFT_TOOLS)/pg} .cache/peerbench -data '$(BENCH_DIR)' -runs $(RUNS) -rows '$(ROWS)'

# Renews the profile that guides the compiler, on the TPC-B input that bench has made.
pgo:
	set -e; dir=$$(mktemp -d); trap 'rm -r $$dir' EXIT; \
	CGO_ENABLED=0 go test -c -trimpath -o $$dir/walsift.test ./cmd/walsift; \
	TZ=UTC WALSIFT_BENCH_WAL='$(BENCH_DIR)/tpcb' $$dir/walsift.test -test.run '^$$' -test.bench Commands \
		-test.benchtime 5s -test.cpuprofile $(PROFILE)

# Only the platforms in PGO_PLATFORMS are compiled with the profile, for which every dependency is compiled again.
dist: build
	rm -rf dist
	mkdir -p dist/stage/man dist/stage/completions
	cp -R README.md docs dist/stage/
	./walsift man > dist/stage/man/walsift.1
	./walsift completion bash > dist/stage/completions/walsift.bash
	./walsift completion zsh > dist/stage/completions/_walsift
	./walsift completion fish > dist/stage/completions/walsift.fish
	set -e; for platform in $(PLATFORMS); do \
		name=walsift_$(VERSION)_$$platform; \
		cp -R dist/stage dist/$$name; \
		case ' $(PGO_PLATFORMS) ' in *" $$platform "*) pgo=$(PROFILE) ;; *) pgo=off ;; esac; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(GOBUILD) -pgo=$$pgo -o dist/$$name/ ./cmd/walsift; \
		case $$platform in \
		windows_*) (cd dist && zip -qrX $$name.zip $$name) ;; \
		*) tar -C dist --owner=0 --group=0 -czf dist/$$name.tar.gz $$name ;; \
		esac; \
		rm -r dist/$$name; \
	done
	rm -r dist/stage
	cd dist && shasum -a 256 walsift_* > SHA256SUMS

clean:
	rm -rf walsift dist .cache
