# shellcheck shell=bash
# Completion for ferrule, read from its --help. In zsh, run `autoload bashcompinit; bashcompinit` first.

# The subcommands that a help text names: as a list, or after "See also".
_ferrule_commands() {
    sed -n -e '/^Usage:.* COMMAND/,/^Example/s/^  \([a-z][a-z-]*\)  .*/\1/p' \
        -e '/^See also: ferrule [a-z]* [a-z|-]* --help$/{s/ --help//;s/.* //;y/|/\n/;p}'
}

_ferrule() {
    local typed=${COMP_WORDS[COMP_CWORD]} path=("$1") help commands word
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ""; do
        help=$("${path[@]}" --help 2>/dev/null)
        commands=$(_ferrule_commands <<<"$help")
        [[ $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]] || break
        path+=("$word")
    done
    [[ $typed != -* ]] || commands=$(sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
    COMPREPLY=()
    for word in $commands; do
        [[ $word != "$typed"* ]] || COMPREPLY+=("$word")
    done
}
complete -o default -F _ferrule ferrule
