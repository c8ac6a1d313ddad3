#!/bin/bash
# Fails where a layer of src/ includes one that it may not, and where imports form a circle.
set -u

declare -A MAY_INCLUDE=(
	[base]=""
	[model]="base"
	[target]="base"
	[format]="model base"
	[report]="format model base"
	[files]="report format model base"
	[sym]="target model base"
	[v8]="sym target model base"
	[names]="v8 sym target model base"
	[family]="names v8 sym target model base"
	[hooks]="family names v8 sym target model base"
	[events]="hooks family names v8 sym target model base"
	[session]="events hooks family names v8 sym target format model base"
	[service]="session hooks family names sym target files report format model base"
	[cli]="service session events hooks family names v8 sym target files report format model base"
)

status=0
while IFS=: read -r file line text; do
	from=$(cut -d/ -f2 <<<"$file")
	to=${text#*\"}
	to=${to%%/*}
	if [[ " $from ${MAY_INCLUDE[$from]:-} " != *" $to "* ]]; then
		echo "$file:$line: $from may not include $to"
		status=1
	fi
done < <(grep -rnE --include='*.[ch]' '^#include "[^"]+/' src)

# A source file and its header are one module. tsort names the members of any circle.
if ! grep -rE --include='*.[ch]' '^#include "[^"]+/' src bpf |
	sed -E 's|^(src\|bpf)/(.*)\.[ch]:#include "(.*)\.h".*|\1/\2 \1/\3|' | tsort >/dev/null; then
	status=1
fi
tools/check-page-imports.sh || status=1
exit $status
