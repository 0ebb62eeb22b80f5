# Finds and installs the system packages that BFCA needs. Sourced by ./bfca and scripts/test.
# shellcheck shell=bash

say() { printf 'bfca: %s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Prints the newest version, 17 or later, among the names libclang1-N on standard input.
newest_libclang() { sed -n 's/^libclang1-\([0-9]\{2,\}\)\( .*\)\{0,1\}$/\1/p' | awk '$1 >= 17' | sort -n | tail -1; }
installed_libclang() {
    { dpkg-query -W -f '${Package} ${db:Status-Status}\n' 'libclang1-*' 2>/dev/null | grep ' installed$' || true; } |
        newest_libclang
}
offered_libclang() { apt-cache pkgnames libclang1- | newest_libclang; }

can_install() {
    [[ $(id -u) == 0 ]] || { command -v sudo >/dev/null && { [[ -t 0 ]] || sudo -n true 2>/dev/null; }; }
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@")
    [[ $(id -u) == 0 ]] || command=(sudo "${command[@]}")
    "${command[@]}" >/dev/null
}

update_package_lists() {
    [[ -n ${lists_are_current:-} ]] || apt_get update || say "warning: apt-get update failed"
    lists_are_current=yes
}

# Sets `llvm` to the version of clang's packages to use: the one installed, else the newest on offer.
choose_llvm() {
    llvm=$(installed_libclang)
    [[ -z $llvm ]] || return 0
    if can_install; then update_package_lists; fi
    llvm=$(offered_libclang)
    [[ -z $llvm ]] || return 0
    ! can_install || die "apt offers no libclang 17 or later on this release. Add LLVM's own repository,
    as https://apt.llvm.org describes, and run this again; or set LIBCLANG_PATH to one that you have"
    die "libclang 17 or later is missing, and apt knows of none. As root, run: apt-get update"
}

install_missing() {
    local package missing=()
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    can_install || die "system packages are missing. As root, run:
    apt-get update && apt-get install ${missing[*]}"
    say "installing ${missing[*]}"
    update_package_lists
    apt_get install -y --no-install-recommends "${missing[@]}" || die "cannot install ${missing[*]}"
}

# Installs what BFCA itself needs and the packages given, in whose names LLVM stands for clang's version.
ensure_packages() {
    command -v cargo >/dev/null || die "cargo is not on PATH; install Rust 1.88 or later with rustup"
    # Elsewhere the user installs gcc, isl and libclang, and the build says if one is missing.
    command -v dpkg-query >/dev/null && command -v apt-get >/dev/null || return 0
    local llvm='' wanted=(gcc libc6-dev libisl-dev "$@")
    [[ -n ${LIBCLANG_PATH:-} ]] || wanted+=(libclang1-LLVM libclang-common-LLVM-dev)
    [[ ${wanted[*]} != *LLVM* ]] || choose_llvm
    install_missing "${wanted[@]//LLVM/$llvm}"
}

# Those of the full suite.
ensure_test_packages() {
    ensure_packages clang-LLVM libomp-LLVM-dev libclang-rt-LLVM-dev libxml2-utils csmith libcsmith-dev libstb-dev zlib1g-dev \
        g++ default-jdk-headless tmux ocl-icd-opencl-dev pocl-opencl-icd oclgrind mpich libmpich-dev \
        make cmake bear git pkg-config chromium python3-jsonschema groff-base neovim
}
