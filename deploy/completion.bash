# Completion for nodeprof in bash, and in zsh after bashcompinit. The words come from --help.

_nodeprof_help_rows() {
	"$1" "${@:3}" --help 2>/dev/null | sed -n "/^$2/,/^\$/s/^  \([^ ][^ ]*\).*/\1/p"
}

_nodeprof() {
	local program=$1 word=$2 previous=$3 command=() choices='' prefix=''
	[[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} != -* ]] && command=("${COMP_WORDS[1]}")

	case $previous in
	-p | --pid) choices=$(pgrep '^(node|MainThread)') ;;
	-e | --events)
		prefix=${word%"${word##*[,+]}"}
		choices=$(_nodeprof_help_rows "$program" Events | sed 's/:.*/:/')
		;;
	--symbols) choices='auto heap perf-map' ;;
	--unit) choices=$(systemctl list-units --type=service --plain --no-legend 2>/dev/null | cut -d' ' -f1) ;;
	*)
		if [[ $word == -* ]]; then
			choices=$("$program" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p')
		elif ((COMP_CWORD == 1)); then
			choices=$(_nodeprof_help_rows "$program" Commands)
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$choices" -- "${word#"$prefix"}")
}

complete -o default -F _nodeprof nodeprof
