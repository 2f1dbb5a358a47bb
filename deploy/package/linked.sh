# shellcheck shell=bash
# What programs load, and which Debian packages that comes from.

libraries_of() {
    ldd "$@" | grep -oP '(?<=\s)/\S+(?= \(0x)' | sort -u
}

# dpkg knows some files under /lib and others under /usr/lib.
packages_of() {
    libraries_of "$@" | xargs realpath | sed 'p;s|^/usr||' | { xargs dpkg-query -S 2>/dev/null || true; } |
        grep -v '^diversion' | cut -d: -f1 | sort -u
}
