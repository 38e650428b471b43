#!/usr/bin/env bash
# Build a folder from which qemu runs Pyraface as a Raspberry Pi 4 would: Debian's arm64 Python and aarch64 wheels.
# usage: scripts/arm_root.sh FOLDER WHEEL        (on Debian 12; it needs no root and changes nothing outside FOLDER)
set -euo pipefail
root=$(realpath -m "$1")
mkdir -p "$root"/apt/{lists,archives}/partial "$root/proc"
touch "$root/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
     -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt"
     -o Dir::Cache::archives="$root/apt/archives")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends -y python3.11 libstdc++6
for package in "$root"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done

python3 -m pip install -q --no-compile --upgrade --target "$root/packages" --only-binary :all: --python-version 3.11 \
    --platform manylinux2014_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux_2_28_aarch64 "$2"

# The runtimes choose their kernels from this file, and crash on an x86 one.
for core in 0 1 2 3; do
    printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
    printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done > "$root/proc/cpuinfo"
