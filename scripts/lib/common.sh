# shellcheck shell=bash disable=SC2034
# Sourced by every script: where things are, and how to speak and fail.
set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# What set-up fetches or builds. Root's is outside its home, where the postgres user can read it.
if ((EUID == 0)); then
  cache=${WALPOST_CACHE:-/var/cache/walpost}
else
  cache=${WALPOST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/walpost}
fi

say() { printf '==> %s\n' "$*" >&2; }

# die ERROR [HINT]
die() {
  printf 'error: %s\n' "$1" >&2
  if (($# > 1)); then printf 'hint: %s\n' "$2" >&2; fi
  exit 1
}

# Runs a command and shows its output only if it fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1) || status=$?
  if ((status != 0)); then printf '%s\n' "$output" >&2; fi
  return "$status"
}

# once FOLDER COMMAND...: runs `COMMAND... FOLDER` to fill the folder, unless that has been done.
# Concurrent callers wait for the first, and an interrupted attempt is started afresh.
once() {
  local folder=$1
  shift
  [[ -e $folder/.complete ]] && return
  mkdir -p "$(dirname "$folder")"
  (
    flock 9
    [[ -e $folder/.complete ]] && exit
    rm -rf "$folder"
    "$@" "$folder" 9>&-
    touch "$folder/.complete"
  ) 9>"$folder.lock"
}

# seconds_of DURATION
seconds_of() {
  [[ $1 =~ ^([1-9][0-9]{0,4})([smh])$ ]] ||
    die "\"$1\" is not a duration" "Write it like 90s, 20m or 8h."
  local -A seconds_in=([s]=1 [m]=60 [h]=3600)
  echo $((BASH_REMATCH[1] * ${seconds_in[${BASH_REMATCH[2]}]}))
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

help_if_asked() {
  if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    usage
    exit 0
  fi
}
