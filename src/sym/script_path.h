#pragma once

/* Turns an ES module's file:// URL into its path, in place. Any other name stays as it is. */
void script_url_to_path(char *name);
