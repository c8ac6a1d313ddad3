# A web page is one file: its markup, then its style and its modules as esbuild bundles them.

ESBUILD ?= esbuild
PAGE := src/report/page
PAGE_FLAGS := --bundle --minify --format=esm --target=es2022 --log-level=warning
PAGE_SOURCES := $(wildcard $(PAGE)/*.*s $(PAGE)/*/*.*s) mk/page.mk
GENERATED += $(addprefix $(BUILD)/generated/,page.inc diff.inc svg_zoom.inc)

BUNDLE = $(call step,BUNDLE) $(ESBUILD) $(PAGE_FLAGS) $< --outfile=$@
JOIN_PAGE = $(call step,PAGE) { cat $<; echo '<style>'; cat $(@:.html=.css); \
	echo '</style><script type="module">'; cat $(@:.html=.js); echo '</script>'; } >$@
EMBED = $(call step,EMBED) od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/generated/page.js: $(PAGE)/main.js $(PAGE_SOURCES) | check-packages
	$(BUNDLE)

$(addprefix $(BUILD)/generated/,page.css svg_zoom.js): $(BUILD)/generated/%: $(PAGE)/% mk/page.mk | check-packages
	$(BUNDLE)

$(addprefix $(BUILD)/generated/,diff.css diff.js): $(BUILD)/generated/%: $(PAGE)/diff/% $(PAGE_SOURCES) | check-packages
	$(BUNDLE)

$(BUILD)/generated/page.html: $(PAGE)/page.html $(BUILD)/generated/page.css $(BUILD)/generated/page.js
	$(JOIN_PAGE)

$(BUILD)/generated/diff.html: $(PAGE)/diff/diff.html $(BUILD)/generated/diff.css $(BUILD)/generated/diff.js
	$(JOIN_PAGE)

$(addprefix $(BUILD)/generated/,page.inc diff.inc): %.inc: %.html
	$(EMBED)

$(BUILD)/generated/svg_zoom.inc: $(BUILD)/generated/svg_zoom.js
	$(EMBED)

TEST_PROGRAMS += $(BUILD)/fixtures/shop_page

$(BUILD)/fixtures/shop_page: $(BUILD)/sanitized/tests/fixtures/shop_page.o $(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)
