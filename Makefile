# `make up DIR=PATH` keeps the cluster somewhere other than /var/lib/hostplane.
DIR = $(HOSTPLANE_DIR)

HOSTPLANE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hostplane/tools
export HOSTPLANE_TOOLS

# sudo resets the environment, and root has to find the tools that were installed for the user.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "HOSTPLANE_TOOLS=$(HOSTPLANE_TOOLS)" "PATH=$(PATH)")
BINARY := $(or $(CARGO_TARGET_DIR),target)/release/hostplane
LOCAL := $(AS_ROOT) "$(BINARY)" local
DIR_FLAG := $(if $(DIR),--dir "$(DIR)")

.PHONY: build tools up down test bench

build:
	cargo build --release --locked

tools:
	scripts/install-tools

up: tools build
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
