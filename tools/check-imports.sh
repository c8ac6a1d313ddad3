#!/bin/bash
# Fails where a layer of src/ includes one that it may not.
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
tools/check-page-imports.sh || status=1
exit $status
