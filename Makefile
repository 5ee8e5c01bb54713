# `make up DIR=PATH` keeps the cluster somewhere other than /var/lib/hostplane.

HOSTPLANE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hostplane/tools
export HOSTPLANE_TOOLS

# sudo resets the environment, and root has to find the tools that were installed for the user.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "HOSTPLANE_TOOLS=$(HOSTPLANE_TOOLS)" "PATH=$(PATH)")
LOCAL := $(AS_ROOT) "$(or $(CARGO_TARGET_DIR),target)/release/hostplane" local
DIR_FLAG := $(if $(DIR),--dir "$(DIR)")

.PHONY: build tools up down test

build:
	cargo build --release --locked

tools:
	scripts/install-tools

up: tools build
	$(LOCAL) up $(DIR_FLAG)

down: build
	$(LOCAL) down $(DIR_FLAG)

test: tools
	cargo test --workspace
