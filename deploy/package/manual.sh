#!/usr/bin/env bash
# manual.sh FERRULE FOLDER: writes a man page for each command, from its --help.
set -euo pipefail
ferrule=$1 folder=$2
version=$("$ferrule" --version)
mkdir -p "$folder"

escape() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'
}

# Each line is a name and its summary.
commands_of() {
    "$ferrule" "$@" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\)  */\1 /p'
}

section() {
    echo ".SH \"ferrule${*:+ $*}\"" | tr '[:lower:]' '[:upper:]'
    printf '.nf\n%s\n.fi\n' "$("$ferrule" "$@" --help | escape)"
}

sections() {
    section "$@"
    commands_of "$@" | while read -r name _; do sections "$@" "$name"; done
}

heading() {
    printf '.TH %s 1 "" "%s"\n.SH NAME\n%s \\- %s\n' "${1^^}" "$version" "$1" "$(escape <<<"$2")"
}

commands_of | while read -r name summary; do
    {
        heading "ferrule-$name" "$summary"
        sections "$name"
        printf '.SH "SEE ALSO"\n.BR ferrule (1)\n'
    } | gzip -9n >"$folder/ferrule-$name.1.gz"
done

{
    heading ferrule "secure a plant's machine-to-machine traffic and the software on its devices"
    section
    printf '.SH "EXIT STATUS"\n0 fine, 1 findings, 2 bad usage or input, 3 a service is unreachable.\n'
    printf '.SH ENVIRONMENT\n.B FERRULE_DIR\nnames the folder of the deployment.\n.SH "SEE ALSO"\n'
    commands_of | sed 's/\([^ ]*\).*/.BR ferrule-\1 (1)/'
} | gzip -9n >"$folder/ferrule.1.gz"
