#!/bin/sh
# Prints the path of a bpftool that works, if there is one. Any version will do to make skeletons.
for tool in bpftool /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool; do
	"$tool" version >/dev/null 2>&1 && echo "$tool" && break
done
exit 0
