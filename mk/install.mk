# make install [PREFIX=/usr/local] [DESTDIR=]   and uninstall
# make deb                                      build/nodeprof_VERSION_ARCH.deb
# make image                                    build/image, an OCI layout
# Each check-* target and soak is too slow for `make test`, and needs root.

PREFIX ?= /usr/local
UNIT_DIRECTORY ?= $(PREFIX)/lib/systemd/system
DOC_DIRECTORY := $(PREFIX)/share/doc/nodeprof
EXAMPLES := nodeprof.conf parca.yaml config.alloy prometheus/prometheus.yml prometheus/alerts.yml \
	grafana/dashboard.json kubernetes/daemonset.yaml
INSTALLED := $(PREFIX)/bin/nodeprof $(UNIT_DIRECTORY)/nodeprof.service \
	$(PREFIX)/lib/sysusers.d/nodeprof.conf $(PREFIX)/share/man/man1/nodeprof.1 \
	$(PREFIX)/share/bash-completion/completions/nodeprof

.PHONY: install uninstall deb image check-package check-systemd check-image check-prometheus \
	check-fleet soak

install: $(BUILD)/nodeprof
	install -D -m 755 $< '$(DESTDIR)$(PREFIX)/bin/nodeprof'
	sed 's|^ExecStart=/usr/|ExecStart=$(PREFIX)/|' deploy/nodeprof.service | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNIT_DIRECTORY)/nodeprof.service'
	install -D -m 644 deploy/nodeprof.sysusers '$(DESTDIR)$(PREFIX)/lib/sysusers.d/nodeprof.conf'
	install -D -m 644 deploy/nodeprof.1 '$(DESTDIR)$(PREFIX)/share/man/man1/nodeprof.1'
	install -D -m 644 deploy/completion.bash '$(DESTDIR)$(PREFIX)/share/bash-completion/completions/nodeprof'
	install -D -m 644 -t '$(DESTDIR)$(DOC_DIRECTORY)' $(wildcard README.md CHANGELOG.md docs/*.md)
	install -D -m 644 -t '$(DESTDIR)$(DOC_DIRECTORY)/examples' $(EXAMPLES:%=deploy/%)

uninstall:
	rm -f $(INSTALLED:%='$(DESTDIR)%')
	rm -rf '$(DESTDIR)$(DOC_DIRECTORY)'

deb:
	@tools/setup.sh build package
	@tools/build-deb.sh $(BUILD)

image: static
	@tools/setup.sh package
	@tools/build-image.sh $(BUILD)/static/nodeprof $(BUILD)/image $(VERSION)

# For checks that watch every process.
APART := unshare --pid --fork --kill-child --mount-proc

check-package: deb
	@tests/service/package.sh $(BUILD)/nodeprof_$(VERSION)_*.deb

check-systemd: deb
	@tests/service/systemd.sh $(BUILD)/nodeprof_$(VERSION)_*.deb

check-image: image
	@IMAGE=$(BUILD)/image:$(VERSION) $(APART) node tests/service/image.js

check-prometheus: $(BUILD)/nodeprof
	@node tests/service/prometheus.js

check-fleet: $(BUILD)/nodeprof
	@$(APART) node tests/service/fleet.js

MINUTES ?= 30
soak: $(BUILD)/nodeprof
	@MINUTES=$(MINUTES) $(APART) node tests/service/soak.js
