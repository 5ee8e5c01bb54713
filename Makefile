# `make up DIR=PATH` keeps the cluster somewhere other than /var/lib/hostplane.
DIR = $(HOSTPLANE_DIR)

HOSTPLANE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hostplane/tools
export HOSTPLANE_TOOLS

# sudo resets the environment, and root has to find the tools that were installed for the user.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "HOSTPLANE_TOOLS=$(HOSTPLANE_TOOLS)" "PATH=$(PATH)")
BINARY := $(or $(CARGO_TARGET_DIR),target)/release/hostplane
LOCAL := $(AS_ROOT) "$(BINARY)" local
DIR_FLAG := $(if $(DIR),--dir "$(DIR)")

.PHONY: build tools up down test bench chaos

build:
	cargo build --release --locked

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

test: tools
	cargo test --workspace

# HOSTPLANE_BENCH_PEER=FOLDER measures another implementation beside ours; see docs/figures.md.
bench: tools
	cargo bench --locked --bench sidecars

# `make chaos ONLY="kill wiped"` runs the events whose names hold one of the words.
chaos: tools
	CARGO_TARGET_$(shell rustc --print host-tuple | tr a-z- A-Z_)_RUNNER='$(if $(AS_ROOT),sudo --preserve-env,env)' \
	  cargo bench --locked --bench chaos -- $(ONLY)
