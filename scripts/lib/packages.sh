# shellcheck shell=bash disable=SC2034
# The distribution's packages that each job needs, and how to install them. Needs common.sh.

build_packages=(
  ca-certificates ccache cmake g++ make mold ninja-build pkg-config protobuf-compiler
  libabsl-dev libcli11-dev libcurl4-openssl-dev libgoogle-glog-dev libmicrohttpd-dev libpcre2-dev
  libpq-dev libprotobuf-dev librdkafka-dev libsimdjson-dev libssl-dev libsystemd-dev
  libjemalloc-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev prometheus-cpp-dev
)
librdkafka_packages=(dpkg-dev liblz4-dev libsasl2-dev libzstd-dev zlib1g-dev)
server_packages=(default-jre-headless maven postgresql)
test_packages=(libgmock-dev libgtest-dev openssl)
lint_packages=(git shellcheck)
deb_packages=(dpkg-dev file)

# Newest first. The code is formatted with the first; Ubuntu 24.04 has only later entries.
clang_versions=(22 21 20 19 18)

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "cannot install packages: this is not root, and sudo is missing" "Run scripts/setup as root."
  fi
}

apt_get() {
  quietly as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get --yes -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 "$@"
}

# A third party's broken source must not stop us. If ours is broken, the install says so.
refresh_apt_lists() {
  if [[ -z ${apt_lists_are_fresh:-} ]]; then apt_get update || true; fi
  apt_lists_are_fresh=yes
}

install_packages() {
  local package missing=() installed status=0
  command -v dpkg-query >/dev/null ||
    die "cannot install packages: this system is not based on Debian" \
      "Install the counterparts of these, then build with CMake: $*"
  installed=$'\n'$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')$'\n'
  for package; do
    [[ $installed == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  say "Installing ${missing[*]}"
  refresh_apt_lists
  # Only PostgreSQL's programs are wanted, not the system-wide server that its package starts.
  local no_server=/etc/postgresql-common/createcluster.d/walpost.conf
  if [[ " ${missing[*]} " == *" postgresql "* ]]; then
    as_root mkdir -p "${no_server%/*}"
    as_root tee "$no_server" <<<'create_main_cluster = false' >/dev/null
  fi
  apt_get install --no-install-recommends "${missing[@]}" || status=$?
  if [[ -e $no_server ]]; then as_root rm "$no_server"; fi
  return "$status"
}

# Prints the newest version of clang's tools that the distribution has.
clang_version() {
  local version
  command -v "clang-tidy-${clang_versions[0]}" >/dev/null || refresh_apt_lists
  for version in "${clang_versions[@]}"; do
    if apt-cache show "clang-tidy-$version" &>/dev/null; then
      echo "$version"
      return
    fi
  done
  die "cannot find clang-tidy ${clang_versions[-1]} or later in apt's sources"
}
