#!/usr/bin/env bash
# bill-of-materials.sh BUILD_FOLDER: prints, as CycloneDX, the packages that the programs load and
# the word list and sources that were compiled into them.
set -euo pipefail
# shellcheck source=deploy/package/linked.sh
source "$(dirname "$0")/linked.sh"
build=$1
version=$("$build/bin/ferrule" --version)

component() {
    local escaped=${2//:/%3A}
    printf '    {"type": "library", "name": "%s", "version": "%s", "purl": "pkg:%s/%s@%s"}\n' \
        "$1" "$2" "$3" "$1" "${escaped//+/%2B}"
}

components() {
    # shellcheck disable=SC2016 # dpkg-query expands it
    packages_of "$build"/bin/* | xargs dpkg-query -W -f '${Package} ${Version}\n' wamerican-small |
        while read -r name release; do component "$name" "$release" deb/debian; done
    for folder in "$build"/tree-sitter/*-[0-9]*; do
        name=$(basename "${folder%-*}")
        component "${name//_/-}" "${folder##*-}" pypi
    done
}

cat <<JSON
{
  "bomFormat": "CycloneDX",
  "specVersion": "1.5",
  "version": 1,
  "metadata": {
    "component": {
      "type": "application", "name": "ferrule", "version": "${version#* }",
      "licenses": [{"license": {"id": "Apache-2.0"}}]
    }
  },
  "components": [
$(components | sed '$!s/$/,/')
  ]
}
JSON
