#!/bin/sh
# Usage: system_packages.sh build|test
# Installs the missing system packages when run as root with apt, and names them otherwise.
set -eu
python=${PYTHON:-python3}

has_command() { command -v "$1"; }
has_header() { echo "#include <$2>" | "$1" -E -; }
has_library() { "$python" -c "import ctypes; ctypes.CDLL('$1')"; }
has_python_headers() {
    test -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}

missing=""
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

need cmake has_command cmake
need gcc has_command cc
need g++ has_command c++
need python3-venv "$python" -c "import ensurepip"
need python3-dev has_python_headers
if [ "$1" = test ]; then
    need gcc-aarch64-linux-gnu has_command aarch64-linux-gnu-gcc
    if [ "$(uname -m)" != aarch64 ]; then
        need libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
    fi
    # Open3D links these, though its ray casting uses none of them.
    need libgl1 has_library libGL.so.1
    need libegl1 has_library libEGL.so.1
    need libusb-1.0-0 has_library libusb-1.0.so.0
    need qemu-user has_command qemu-aarch64
    need chromium has_command chromium
    need chromium-driver has_command chromedriver
    need verilator has_command verilator
    need tcl has_command tclsh
    need libsimde-dev has_header cc simde/simde-common.h
fi

[ -n "$missing" ] || exit 0
if [ "$(id -u)" = 0 ] && has_command apt-get >/dev/null; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
else
    echo "System packages are missing. On Debian or Ubuntu, run:" >&2
    echo "    sudo apt-get install$missing" >&2
    exit 1
fi
