#!/bin/bash
# Fails where a layer of src/ includes one that it may not.
set -u

declare -A MAY_INCLUDE=(
	[base]="base"
	[model]="model base"
	[format]="format model base"
	[target]="target base"
	[sym]="sym target model base"
	[probe]="probe sym target model base"
	[recorder]="recorder probe sym target model base"
	[service]="service recorder probe sym target format model base"
	[cli]="cli service recorder probe sym target format model base"
)

status=0
while IFS=: read -r file line text; do
	from=$(cut -d/ -f2 <<<"$file")
	to=${text#*\"}
	to=${to%%/*}
	if [[ " ${MAY_INCLUDE[$from]:-} " != *" $to "* ]]; then
		echo "$file:$line: $from may not include $to"
		status=1
	fi
done < <(grep -rnE --include='*.[ch]' '^#include "[^"]+/' src)
exit $status
