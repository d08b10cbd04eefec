# shellcheck shell=bash disable=SC2034,SC2154
# Sourced after common.sh by the demo and the examples: a private PostgreSQL and Kafka that end with
# the script. WALPOST names a binary to use in place of building one.
source "$root/scripts/lib/cmake.sh"
source "$root/scripts/lib/servers.sh"

# start NAME KILL_SIGNAL COMMAND...: runs it in the background, in the janitor's care.
declare -A pids
start() {
  setsid "${@:3}" &>>"$work/$1.log" {janitor}>&- &
  pids[$1]=$!
  disown
  echo "$! $(kill -l "$2")" >&"$janitor"
}

# await NAME COMMAND...: waits until the command succeeds, or shows NAME's log and fails.
await() {
  wait_until "${pids[$1]}" "${@:2}" && return
  cat "$work/$1.log" >&2
  die "$1 did not become ready"
}

# Sets $binary, $bin (PostgreSQL's programs), $url, $brokers and $work, and enters an empty folder.
open_playground() {
  "$root/scripts/setup" servers
  [[ -n ${WALPOST:-} ]] || "$root/scripts/build"
  binary=$(realpath -e "${WALPOST:-$build_dir/walpost}")
  # Neither the user's own settings nor those of these scripts are meant for this relay.
  unset "${!WALPOST_@}" "${!PG@}"

  work=$(mktemp -d -t walpost-demo-XXXXXX)
  chmod 711 "$work"
  mkdir "$work"/{postgres,kafka,relay}
  cd "$work/relay" || exit
  exec {janitor}> >(exec setsid "$root/scripts/lib/janitor" "$work")
  janitor_pid=$!
  trap 'exec {janitor}>&-; wait "$janitor_pid"' EXIT
  trap 'exit 0' INT TERM

  say "Starting PostgreSQL and Kafka in $work"
  bin=$(postgres_bin 14)
  postgres_port=$(free_port) kafka_port=$(free_port)
  url=postgresql://postgres@127.0.0.1:$postgres_port/postgres
  brokers=127.0.0.1:$kafka_port
  kafka_init "$work/kafka" 0 "$kafka_port" "$(free_port)"
  start kafka KILL "$root/scripts/lib/server" kafka_run "$work/kafka"
  postgres_init "$bin" "$work/postgres"
  start postgres QUIT "$root/scripts/lib/server" postgres_run "$bin" "$work/postgres" "$postgres_port"
  await postgres "$bin/pg_isready" --quiet --dbname="$url"
  await kafka port_is_open "$kafka_port"
}
