# The web page is its sources joined into one file. Its modules become one script by losing their
# import lines and export words, so an import takes one line and top-level names are unique.

PAGE := src/report/page
PAGE_MODULES := $(addprefix $(PAGE)/,$(addsuffix .js,dom words data state selection tree findings \
	lanes timeline stalls flame functions histograms controls live main))
GENERATED += $(BUILD)/generated/page.inc

$(BUILD)/generated/page.html: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_MODULES) mk/page.mk
	$(call step,PAGE) { cat $(PAGE)/page.html; echo '<style>'; cat $(PAGE)/page.css; \
		echo '</style><script type="module">'; \
		sed -e '/^import /d' -e 's/^export //' -e 's/^ *//' -e '/^\/\*\*.*\*\/$$/d' \
			-e '/^\/\*\*$$/,/^\*\/$$/d' $(PAGE_MODULES); \
		echo '</script>'; } >$@

$(BUILD)/generated/page.inc: $(BUILD)/generated/page.html
	$(call step,EMBED) od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

TEST_PROGRAMS += $(BUILD)/fixtures/shop_page

$(BUILD)/fixtures/shop_page: $(BUILD)/sanitized/tests/fixtures/shop_page.o $(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)
