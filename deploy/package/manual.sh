#!/usr/bin/env bash
# manual.sh FERRULE FOLDER: writes a man page for each command, from its --help.
set -euo pipefail
# shellcheck source=deploy/package/completion.bash
source "$(dirname "$0")/completion.bash"
ferrule=$1 folder=$2
version=$("$ferrule" --version)
mkdir -p "$folder"

escape() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'
}

commands_of() {
    "$ferrule" "$@" --help | _ferrule_commands
}

section() {
    echo ".SH \"ferrule${*:+ $*}\"" | tr '[:lower:]' '[:upper:]'
    printf '.nf\n%s\n.fi\n' "$("$ferrule" "$@" --help | escape)"
}

sections() {
    section "$@"
    commands_of "$@" | while read -r name; do sections "$@" "$name"; done
}

heading() {
    printf '.TH %s 1 "" "%s"\n.SH NAME\n%s \\- %s\n' "${1^^}" "$version" "$1" "$(escape <<<"$2")"
}

commands_of | while read -r name; do
    {
        heading "ferrule-$name" "$("$ferrule" --help | sed -n "s/^  $name  *//p")"
        sections "$name"
        printf '.SH "SEE ALSO"\n.BR ferrule (1)\n'
    } | gzip -9n >"$folder/ferrule-$name.1.gz"
done

{
    heading ferrule "secure a plant's machine-to-machine traffic and the software on its devices"
    section
    printf '.SH "EXIT STATUS"\n0 fine, 1 findings, 2 bad usage or input, 3 a service is unreachable.\n'
    printf '.SH ENVIRONMENT\n.B FERRULE_DIR\nnames the folder of the deployment.\n.SH "SEE ALSO"\n'
    commands_of | sed 's/.*/.BR ferrule-& (1)/'
} | gzip -9n >"$folder/ferrule.1.gz"
