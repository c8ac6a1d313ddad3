#pragma once

/* `nodeprof census [USER]`, which only nodeprof itself runs. Returns the exit status. */
int census_main(const char *user);
