#!/bin/sh
# Builds a Python base image and a Prometheus image from Debian's packages, for machines that reach no
# container registry. The packages come from this machine's own apt sources. An image that exists is kept.
set -eu

fail() {
    echo "error: $1" >&2
    exit 1
}

# build IMAGE PACKAGES DOCKERFILE_INSTRUCTION
build() {
    if docker image inspect "$1" >/dev/null 2>&1; then
        echo "$1 exists"
        return
    fi
    command -v mmdebstrap >/dev/null || fail "mmdebstrap is missing: apt-get install mmdebstrap"
    # shellcheck disable=SC2016  # apt expands these fields
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
        'Origin: Debian' 'Component: main' 'Created-By: Packages' | sort -u >"$scratch/sources.list"
    [ -s "$scratch/sources.list" ] || fail "apt knows no Debian source: on a Debian host, run apt-get update"

    echo "Building $1"
    mmdebstrap --variant=essential --include="$2" \
        --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='force-unsafe-io' \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$scratch/root.tar" "$scratch/sources.list"
    docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' --change "$3" "$scratch/root.tar" "$1"
}

docker version >/dev/null || fail "no Docker engine answers"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

build gossiplab-base:offline python3,python3-pip,libstdc++6,ca-certificates 'CMD ["python3"]'
build gossiplab-prometheus:offline prometheus 'ENTRYPOINT ["/usr/bin/prometheus"]'
