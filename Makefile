# Everything here needs only Go, except lint (golangci-lint), race (a C compiler) and bench.

.PHONY: build dist demo test race lint drills chaos bench fuzz schemas

build:
	CGO_ENABLED=0 go build -trimpath -o lintel .

# Binaries, .deb packages and checksums. TARGETS=linux/amd64 narrows it.
dist:
	rm -rf dist
	CGO_ENABLED=0 go run -trimpath ./node/packaging -out dist $(TARGETS)

demo: build
	@./lintel demo

# The end-to-end tests build the binary themselves, so a cached result could be of other code.
# They take longest and mostly wait, so they start first and two other packages run beside them. Lint vets.
test:
	CGO_ENABLED=0 go test -count=1 -timeout 15m -vet=off -p 3 ./e2e/... ./...

# About twenty minutes on two cores, most of it in e2e. Two tests push more through real nodes than the
# detector's build can carry there beside the others, and run only in `make test`.
PACKAGES ?= ./...
race:
	go test -race -count=1 -timeout 30m -skip 'AnOriginThatNeverAnswersCosts|ALeaderCutOffWithUncommittedWrites' $(PACKAGES)

lint:
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags bench ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	golangci-lint run ./...

# Some hold Lintel to time limits, so give them a quiet machine. DRILLS='hang --json' narrows it.
DRILLS ?= --all
drills: build
	./lintel drill $(DRILLS)

# On loopback and, given root, ip and nft, between network namespaces too. A run prints its SEED.
SEED ?= 0
FAULTS ?= 200
chaos:
	CGO_ENABLED=0 go test -count=1 -timeout 60m -v -run '$(or $(CHAOS),Chaos)' ./e2e/chaos -seed $(SEED) -faults $(FAULTS)

# docs/performance.md says what it needs. BENCH='-run Path/http1' narrows it.
bench:
	go test -tags bench -count=1 -timeout 60m -v -p 1 ./e2e/bench ./pipeline/sim $(BENCH)

# Each fuzz test in turn, for FUZZTIME. `make test` runs only their seeds.
FUZZTIME ?= 1m
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

# /openapi.json and the JSON Schemas, after a change to a route, a body or a field of a tenant.
schemas:
	go test -count=1 -run PublishedFiles ./node/admin -update
