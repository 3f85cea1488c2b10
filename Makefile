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

.PHONY: install-dropin uninstall-dropin test-upstream

DROPIN ?= dist/dropin
need = $(if $(value $(1)),,$(error Name the openshift-ansible checkout: make $(2) $(1)=<folder>))

# Without DEST, nothing is built first.
install-dropin: $(if $(value DEST),dist)
	$(call need,DEST,$@)"$(DROPIN)/install.sh" "$$DEST"

uninstall-dropin:
	$(call need,DEST,$@)dropin/install.sh --undo "$$DEST"

test-upstream:
	$(call need,OPENSHIFT_ANSIBLE,$@)scripts/install-tools etcd kubernetes-1.9 ansible-2.6 ansible-2.9 openssh
	go test -tags upstream -count=1 -timeout 30m -v ./tests/upstream -checkout "$$(cd "$$OPENSHIFT_ANSIBLE" && pwd)"
