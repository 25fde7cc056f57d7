# Everything here needs only Go, except lint, which needs golangci-lint.

.PHONY: build demo test race lint

build:
	CGO_ENABLED=0 go build -trimpath -o lintel .

demo: build
	@./lintel demo

# The end-to-end tests build the binary themselves, so a cached result could be of other code.
test:
	CGO_ENABLED=0 go test -count=1 -timeout 10m ./...

race:
	go test -race -count=1 -timeout 30m ./...

lint:
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags bench ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	golangci-lint run ./...
