# One set of flags for every Go command, so that they all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
export NODEJOIN_TOOLS ?= $(CURDIR)/.tools

ARCHES ?= amd64 arm64 ppc64le s390x

.PHONY: dist docs

dist:
	go run ./tools/dist -arch "$(ARCHES)"

docs:
	go test ./modules -count=1 -run TestGeneratedFilesAreCurrent -update
