PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always 2>/dev/null || echo devel)
DIST    ?= dist
ARCHES  ?= amd64 arm64
TAGS    := clients,stress,same

# Static programs start faster. Only the macOS Keychain needs cgo.
export CGO_ENABLED ?= $(if $(filter Darwin,$(shell uname -s)),1,0)
export GOFLAGS += -trimpath

.PHONY: demo build install test test-race lint bench stress test-same test-clients test-guest test-packages deb rpm archive pkg clean

build:
	go build -ldflags '-s -w -X agentctl/broker/api.Release=$(VERSION)' -o bin/ ./agentctl/cmd/... ./broker/cmd/... ./helper/...

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 0755 bin/agent* '$(DESTDIR)$(PREFIX)/bin/'

demo: build
	@go run ./tests/demo

test:
	go test -count=1 ./...

test-race:
	CGO_ENABLED=1 go test -race -count=1 ./broker/internal/... ./broker/rpc ./broker/mcp

lint:
	go run ./tests/style
	actionlint
	golangci-lint run ./...
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 golangci-lint run ./...
	GOOS=linux CGO_ENABLED=0 go vet -tags $(TAGS) ./...
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go vet -tags $(TAGS) ./...
	GOOS=linux CGO_ENABLED=0 go build ./...
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go build ./...
	cd packaging && golangci-lint run ./... && go vet ./...

bench: build
	go run ./tests/bench $(BENCH)

stress:
	go test -tags stress -count=1 -v -timeout 40m ./tests/stress $(STRESS)

test-same:
	go test -tags same -count=1 -parallel 4 -timeout 20m ./tests/same $(if $(JOB),-v -run '^Test$(subst /,$$/^,$(JOB))$$')

test-clients:
	go -C tests/collector mod download
	go test -tags clients -count=1 -timeout 40m ./tests/clients/...
	go test -tags clients -count=1 -run FalseAlarms ./broker/scan

deb rpm archive pkg:
	@go -C packaging run . -version '$(VERSION)' -out '$(abspath $(DIST))' -arches '$(ARCHES)' $(if $(SIGN),-sign '$(SIGN)') $(if $(MAINTAINER),-maintainer '$(MAINTAINER)') $@

test-packages:
	go -C packaging test ./...
	VERSION='$(VERSION)' packaging/check.sh

test-guest:
	tests/guest/suite.sh $(AREAS)

clean:
	rm -rf bin dist
