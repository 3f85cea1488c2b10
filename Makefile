# One set of flags for every Go command, so that they all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
export NODEJOIN_TOOLS ?= $(CURDIR)/.tools

ARCHES ?= amd64 arm64 ppc64le s390x

.PHONY: help demo join dist docs test test-ansible test-machines machines-up machine-tools test-race race-binary lint bench
.PHONY: bench-machines have-go compile warm-caches test-tools

help:
	@echo 'make demo                 join three test hosts to a real control plane, on this machine'
	@echo 'make join INVENTORY=FILE  join your own hosts; ARGS="..." goes to ansible-playbook'
	@echo 'make dist                 build the collection and the drop-in into dist/'
	@echo 'make install-dropin DEST=CHECKOUT, make uninstall-dropin DEST=CHECKOUT'
	@echo 'make test                 run the linters, the unit tests, and those of the modules against real control planes'
	@echo 'make test-ansible         run the playbooks, the roles and the manual, on each version of Ansible'
	@echo 'make test-machines        run the playbooks against real kubeadm clusters on this machine; needs root'
	@echo 'make machines-up          keep such a cluster up, for quick runs of go test -tags machines ./tests/machines'
	@echo 'make test-race            run the tests against a binary built with -race; PACKAGES=... picks some'
	@echo 'make test-upstream OPENSHIFT_ANSIBLE=CHECKOUT'
	@echo 'make test-kubespray KUBESPRAY=CHECKOUT'
	@echo 'make bench                measure; OPENSHIFT_ANSIBLE=CHECKOUT compares with release-3.11'
	@echo 'make docs                 write the generated pages and module stubs'

have-go:
	@command -v go >/dev/null || { echo 'This needs Go 1.26 or later on PATH.' >&2; exit 1; }

compile: have-go
	go build ./...

warm-caches: have-go
	go list -test -export ./... >/dev/null
	$(MAKE) --no-print-directory lint

demo: have-go
	@scripts/install-tools etcd kubernetes-1.34 ansible-2.20
	@echo 'Building. The first time, this takes a few minutes.'
	@go run ./tests/demo

# The collection gets this machine's binary, and its action plugin builds any other that a host needs.
join: have-go
	$(if $(value INVENTORY),,$(error Name the inventory: make join INVENTORY=<file>))
	@test -e "$$INVENTORY" || { echo "There is no inventory at $$INVENTORY." >&2; exit 1; }
	@scripts/install-tools ansible-2.20
	@go run ./tools/dist -arch amd64 -out .build/join >/dev/null
	@ANSIBLE_COLLECTIONS_PATH="$(CURDIR)/.build/join/collections" \
		"$$NODEJOIN_TOOLS/ansible-2.20/bin/ansible-playbook" -i "$$INVENTORY" $(ARGS) nodejoin.openshift.join

# The amd64 binary is not packed, so a build of that alone needs only Go.
dist: have-go
	@$(if $(filter-out amd64,$(ARCHES)),scripts/install-tools xz || \
		echo "Trying this machine's own xz. Its bytes may differ from a release's." >&2)
	PATH="$$NODEJOIN_TOOLS/xz/bin:$$PATH" go run ./tools/dist -arch "$(ARCHES)"

docs: have-go
	go test ./modules -count=1 -run 'TestGeneratedFilesAreCurrent|TestEveryReleasedName' -update

# sshd and real kubelets need the machine's own root.
ifneq ($(shell id -u),0)
NEEDS_ROOT := /tests/e2e/delivery|/tests/e2e/manual|/tests/e2e/wait|/tests/lab/realkubelet
TEST_FLAGS := -skip SSH
endif

PACKAGES ?= ./...
# These spend their time in Ansible, which takes a second to start.
WITH_ANSIBLE := /tests/e2e/(delivery|dropin|install|inventory|manual|preflight|wait)

CONFINED := scripts/with-base-programs
RACE_NEEDS := 'gcc: gcc' 'binutils: as ld'

# The tests mostly wait, so more of them run at once than there are cores. The linters have vetted the code, and the
# time limit is there only to end a hang.
GO_TEST := go test -count=1 -vet=off -timeout 55m

define go-test
$(CONFINED) $(2) -- $(GO_TEST) $(1) -parallel 8 $(TEST_FLAGS) $(ARGS) $$(go list $(PACKAGES) $(3) $(if $(NEEDS_ROOT),| grep -Ev '$(NEEDS_ROOT)'))
@$(if $(NEEDS_ROOT),echo 'NOT RUN because they need root: the tests with sshd and with real kubelets.')
endef

# What the machine lacks is said before anything is installed.
test-tools: have-go
	@$(CONFINED) -- true
	scripts/install-tools all

test: test-tools
	$(MAKE) --no-print-directory lint
	$(call go-test,-p 3,,| grep -Ev '$(WITH_ANSIBLE)')

test-ansible: test-tools
	$(call go-test,-p 2,,| grep -E '$(WITH_ANSIBLE)')

machine-tools: have-go
	@test "$$(id -u)" = 0 || { echo 'Real machines need root.' >&2; exit 1; }
	@$(CONFINED) 'debootstrap: debootstrap' -- true
	@scripts/install-tools etcd kubernetes-1.34 kubectl-1.34 containerd-2 coredns nginx openssh ansible-2.20 ansible-runner
	@go run ./tests/lab/machines/image

# ARGS goes to go test, as in ARGS="-v -run Enroll".
test-machines: machine-tools test-tools
	$(CONFINED) -- $(GO_TEST) -tags machines -p 1 -parallel 4 ./tests/lab/machines ./tests/machines $(ARGS)

machines-up: machine-tools
	go run ./tests/lab/machines/keep

test-race race-binary: export CGO_ENABLED := 1
test-race race-binary: export NODEJOIN_BINARY := $(CURDIR)/.build/race/nodejoin

race-binary: have-go
	$(CONFINED) $(RACE_NEEDS) -- go build -race -o "$$NODEJOIN_BINARY" ./modules

test-race: race-binary test-tools
	$(call go-test,-p 2 -race,$(RACE_NEEDS))

# With -trimpath, two clones have the same cache keys, and the linter would report the other clone's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.build/lint-cache
lint: have-go
	scripts/install-tools lint
	$(CONFINED) -- go vet ./pkg/... ./internal/... ./modules ./tools/...
	$(CONFINED) -- "$$NODEJOIN_TOOLS/lint/bin/golangci-lint" run --build-tags upstream,machines,kubespray
	$(CONFINED) -- scripts/lint-ansible

bench: have-go
	@scripts/install-tools etcd kubernetes-1.34 kubectl-1.34 kubernetes-1.9 ansible-2.20 ansible-2.9 openssh sudo
	@go run ./tests/bench $(if $(value OPENSHIFT_ANSIBLE),-upstream "$$(cd "$$OPENSHIFT_ANSIBLE" && pwd)") $(ARGS)
	$(if $(ARGS),,@$(MAKE) --no-print-directory bench-machines)
	@echo
	@go test ./modules -run '^$$' -bench BenchmarkReportOn2000Hosts -benchtime 5x

bench-machines: machine-tools
	@go run ./tests/bench/kubeadm

.PHONY: install-dropin uninstall-dropin test-upstream test-kubespray

DROPIN ?= dist/dropin
need = $(if $(value $(1)),,$(error Name the openshift-ansible checkout: make $(2) $(1)=<folder>))

# Without DEST, nothing is built first.
install-dropin: $(if $(value DEST),dist)
	$(call need,DEST,$@)"$(DROPIN)/install.sh" "$$DEST"

uninstall-dropin:
	$(call need,DEST,$@)dropin/install.sh --undo "$$DEST"

test-upstream: have-go
	$(call need,OPENSHIFT_ANSIBLE,$@)scripts/install-tools etcd kubernetes-1.9 ansible-2.6 ansible-2.9 openssh sudo
	@test -d "$$OPENSHIFT_ANSIBLE" || { echo "There is no checkout at $$OPENSHIFT_ANSIBLE." >&2; exit 1; }
	go test -tags upstream -count=1 -timeout 30m -v ./tests/upstream -checkout "$$(cd "$$OPENSHIFT_ANSIBLE" && pwd)"

# With ARGS=-keep, the cluster stays up for later runs.
test-kubespray: have-go
	@test -f "$$KUBESPRAY/cluster.yml" || { echo 'Name the kubespray checkout: make $@ KUBESPRAY=<folder>' >&2; exit 1; }
	@scripts/install-tools etcd kubernetes-1.34 kubectl-1.34 coredns nginx openssh ansible-2.17 kubespray-downloads
	go test -tags kubespray -count=1 -timeout 0 -v ./tests/kubespray -checkout "$$(cd "$$KUBESPRAY" && pwd)" $(ARGS)
