# The web page is one file: its markup, then its style and its modules as esbuild bundles them.

ESBUILD ?= esbuild
PAGE := src/report/page
PAGE_FLAGS := --bundle --minify --format=esm --target=es2022 --log-level=warning
GENERATED += $(BUILD)/generated/page.inc

$(BUILD)/generated/page.js: $(wildcard $(PAGE)/*.js $(PAGE)/*/*.js) mk/page.mk | check-packages
	$(call step,BUNDLE) $(ESBUILD) $(PAGE_FLAGS) $(PAGE)/main.js --outfile=$@

$(BUILD)/generated/page.css: $(PAGE)/page.css mk/page.mk | check-packages
	$(call step,BUNDLE) $(ESBUILD) $(PAGE_FLAGS) $< --outfile=$@

$(BUILD)/generated/page.html: $(PAGE)/page.html $(BUILD)/generated/page.css $(BUILD)/generated/page.js
	$(call step,PAGE) { cat $<; echo '<style>'; cat $(@D)/page.css; \
		echo '</style><script type="module">'; cat $(@D)/page.js; echo '</script>'; } >$@

$(BUILD)/generated/page.inc: $(BUILD)/generated/page.html
	$(call step,EMBED) od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

TEST_PROGRAMS += $(BUILD)/fixtures/shop_page

$(BUILD)/fixtures/shop_page: $(BUILD)/sanitized/tests/fixtures/shop_page.o $(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)
