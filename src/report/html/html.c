#include "report/html/html.h"

#include "report/html/parts.h"

static const unsigned char page[] = {
#include "page.inc"
};

void html_write_live_page(FILE *out)
{
	fwrite(page, 1, sizeof(page), out);
}

int html_write(FILE *out, const struct recording *recording, const struct write_options *options,
	       struct error *error)
{
	int err;

	(void)options;
	/* The page's script is a module, so it waits for what follows it. */
	html_write_live_page(out);
	fputs("<script type=\"application/json\" id=\"data\">", out);
	err = html_write_file_data(out, recording, error);
	fputs("</script>\n", out);
	return err;
}
