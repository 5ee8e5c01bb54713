# `make up DIR=PATH` keeps the cluster somewhere other than /var/lib/hostplane.
DIR = $(HOSTPLANE_DIR)
PEER = $(HOSTPLANE_BENCH_PEER)
SEEDS = 1 2 3
RELEASED = $(HOSTPLANE_RELEASED)

HOSTPLANE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hostplane/tools
export HOSTPLANE_TOOLS

# sudo resets the environment, and root has to find the tools that were installed for the user.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "HOSTPLANE_TOOLS=$(HOSTPLANE_TOOLS)" "PATH=$(PATH)")
BINARY := $(or $(CARGO_TARGET_DIR),target)/release/hostplane
LOCAL := $(AS_ROOT) "$(BINARY)" local
DIR_FLAG := $(if $(DIR),--dir "$(DIR)")
HOST = $(shell rustc --print host-tuple)
# Each starts a local cluster, which needs root.
BENCH = CARGO_TARGET_$(shell echo $(HOST) | tr a-z- A-Z_)_RUNNER='$(if $(AS_ROOT),sudo --preserve-env,env)' cargo bench --locked --bench
# `RELEASED=PATH` spares building the last release.
WITH_RELEASED = HOSTPLANE_RELEASED="$(or $(RELEASED),$$(scripts/build-released))"

.PHONY: build dist tools up down check test test-etcd bench chaos vm fuzz

build:
	cargo build --release --locked

dist: build
	scripts/dist "$(BINARY)" "$(HOST)"

tools:
	scripts/install-tools

up:
	scripts/install-tools --cluster-only
	$(MAKE) build
	$(LOCAL) up $(DIR_FLAG)

# Stopping must work while the source does not compile.
down:
	@test -x "$(BINARY)" || $(MAKE) build
	$(LOCAL) down $(DIR_FLAG)

# A unit test that starts etcd, HAProxy or the like is in a module `with_tools`.
check:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo test --workspace --lib --bins -- --skip with_tools::
	cargo test --workspace --test blackbox -- render::

# `make test SKIP=local::` leaves out the tests whose names hold that.
test: tools
	cargo test --workspace -- $(if $(SKIP),--skip $(SKIP))

# `make test-etcd ETCD=FOLDER` runs the tests that depend on etcd's version with the programs in that folder.
test-etcd: tools
	"$(ETCD)/etcd" --version
	PATH="$(ETCD):$(PATH)" cargo test --workspace --lib --test blackbox -- etcd backups::a_ backups::damage::

# `make bench ONLY="run fleet" PEER=PATH` runs those parts, with another binary beside ours; see docs/reference/performance.md.
bench: tools
	HOSTPLANE_BENCH_PEER="$(PEER)" $(WITH_RELEASED) $(BENCH) figures -- $(ONLY)

# `make chaos ONLY="kill wiped"` runs the events whose names hold one of the words.
# `SEEDS="4 5"` are those of the random mode.
chaos: tools
	HOSTPLANE_SEEDS="$(SEEDS)" $(WITH_RELEASED) $(BENCH) chaos -- $(ONLY)

# A virtual machine joins a local cluster. It needs Debian on x86-64, and the package qemu-system-x86.
vm: tools
	$(BENCH) vm

# `make fuzz ONLY="packets" SECONDS=60` runs those targets for so long.
fuzz:
	scripts/fuzz $(or $(SECONDS),600) $(ONLY)
