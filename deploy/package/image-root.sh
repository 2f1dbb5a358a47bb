#!/usr/bin/env bash
# image-root.sh ROOT PROGRAM...: makes a root file system that holds those programs, in /usr/bin,
# and what they link. It records the libraries' packages and licences, where scanners look for them.
# Run it in the built source tree.
set -euo pipefail
# shellcheck source=deploy/package/linked.sh
source "$(dirname "$0")/linked.sh"
root=$1
shift

mkdir -p "$root"/{etc,tmp,usr/{bin,lib,lib64},var/lib/{dpkg/status.d,ferrule}}
ln -s usr/lib usr/lib64 "$root"
chmod 1777 "$root/tmp"
chown 65532:65532 "$root/var/lib/ferrule"
echo 'ferrule:x:65532:65532::/var/lib/ferrule:' >"$root/etc/passwd"
echo 'ferrule:x:65532:' >"$root/etc/group"
install -s "$@" "$root/usr/bin"
install -D -m 644 -t "$root/usr/share/doc/ferrule" LICENSE build/package/NOTICES

copy() {
    for file; do install -D -m "$(stat -L -c %a "$file")" "$file" "$root$file"; done
}
mapfile -t libraries < <(libraries_of "$@")
copy "${libraries[@]}" /etc/os-release /etc/ssl/certs/ca-certificates.crt
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
# Loaded on demand, to read text that is not UTF-8.
copy /usr/lib/*/gconv/{gconv-modules,CP1252.so,ISO8859-1.so,UTF-16.so}
for package in $(packages_of "$@"); do
    dpkg-query -s "$package" >"$root/var/lib/dpkg/status.d/$package"
    copy "/usr/share/doc/$package/copyright"
done
