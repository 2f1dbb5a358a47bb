#!/usr/bin/env bash
# Installs what is missing on Debian 12, builds Ferrule into build/bin, and then:
#   build     stops there
#   demo      runs `ferrule demo`
#   firmware  builds only the library for Cortex-M0+, into build/firmware
#   tools     also installs what the tests and benchmarks need
#   test      runs the linters, and every test under AddressSanitizer and UndefinedBehaviorSanitizer
set -euo pipefail
cd "$(dirname "$0")/.."

build_packages=(
    build-essential cmake ninja-build pkg-config protobuf-compiler protobuf-c-compiler
    libcmocka-dev libcsv-dev libcurl4-openssl-dev libglib2.0-dev libjansson-dev libmicrohttpd-dev
    libnats-dev libopenblas-serial-dev libpaho-mqtt-dev libprotobuf-c-dev libsodium-dev libssl-dev
    libarchive-dev libexpat1-dev libsqlite3-dev libseccomp-dev libcoap3-dev wamerican-small
    libpcap-dev libuv1-dev libxgboost-dev libyaml-dev zlib1g-dev mosquitto nats-server python3-pip
)
firmware_packages=(cmake ninja-build dpkg-dev gcc-arm-none-eabi libnewlib-arm-none-eabi)
test_packages=(
    clang clang-format clang-tidy libclang-rt-dev lld shellcheck ca-certificates git openssl strace
    cppcheck dpkg-dev flawfinder
    mosquitto-clients prometheus-alertmanager procps python3-venv tshark
    bubblewrap curl gringo iproute2 libcoap3-bin netbase prometheus qemu-system-arm
)

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian would start Mosquitto, NATS and Alertmanager as system services. Ferrule runs its own, so
# the ones that this script brings in are switched off again.
install_packages() {
    local missing=() package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    [[ -d /run/systemd/system ]] || return 0
    for package in "${missing[@]}"; do
        case $package in
        mosquitto | nats-server | prometheus*) as_root systemctl disable --now "$package" ;;
        esac
    done
}

install_python_tools() {
    cmp -s deploy/requirements.txt build/venv/requirements.txt && return 0
    /usr/bin/python3 -m venv build/venv
    build/venv/bin/pip install -q -r deploy/requirements.txt
    cp deploy/requirements.txt build/venv/
}

# Runs apt-get in a folder, on Debian 13's packages (deb) or sources (deb-src), from the mirror that
# apt already uses. It installs nothing.
from_debian_13() {
    local kind=$1 folder=$PWD/$2 mirror
    mkdir -p "$folder/lists/partial"
    as_root apt-get update -qq
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
        >"$folder/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$folder/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
        -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    (cd "$folder" && "${apt[@]}" "${@:3}")
    rm -r "$folder/lists"
}

# A cluster needs nats-server 2.10.23 or later. Debian 13's runs here too, unpacked.
unpack_cluster_server() {
    local folder=build/nats-cluster
    [[ -x $folder/usr/sbin/nats-server ]] && return 0
    from_debian_13 deb $folder download nats-server
    dpkg-deb -x $folder/nats-server_*.deb $folder
    rm $folder/*.deb
}

build_firmware() {
    local folder=build/firmware/sources library
    install_packages "${firmware_packages[@]}"
    for library in bearssl libsodium; do
        [[ -d $folder/$library ]] && continue
        from_debian_13 deb-src $folder source --download-only $library
        # apt has checked the files against the archive's signature.
        dpkg-source -q --no-check -x $folder/"$library"_*.dsc $folder/$library
    done
    cmake -S firmware -B build/firmware -G Ninja --log-level=WARNING >/dev/null
    ninja -C build/firmware
}

# Debian has neither Helm nor a Kubernetes server. Without micromamba the chart's tests are skipped.
install_kubernetes_tools() {
    [[ ! -x build/kubernetes/bin/helm ]] && command -v micromamba >/dev/null || return 0
    micromamba create -q -y -p "$PWD/build/kubernetes" -c conda-forge \
        etcd kubernetes-client=1.34 kubernetes-helm=4.2 kubernetes-server=1.34 >/dev/null
}

build() {
    install_packages "${build_packages[@]}"
    cmake -S . -B build -G Ninja --log-level=WARNING -DBUILD_TESTING=OFF "$@" >/dev/null
    ninja -C build
}

install_tools() {
    install_packages "${test_packages[@]}"
    install_python_tools
    mkdir -p build/python
    protoc -I proto --python_out=build/python --pyi_out=build/python proto/ferrule/v1/*.proto
    unpack_cluster_server
    install_kubernetes_tools
    build_firmware
}

case ${1:-} in
build) build ;;
cluster-server) unpack_cluster_server ;; # for the Dockerfile
demo)
    build
    exec build/bin/ferrule demo "${@:2}"
    ;;
firmware) build_firmware ;;
tools)
    build
    install_tools
    ;;
test)
    build -DFERRULE_WERROR=ON
    install_tools
    exec tests/run
    ;;
*)
    echo "usage: deploy/quickstart.sh build|demo|firmware|tools|test" >&2
    exit 2
    ;;
esac
