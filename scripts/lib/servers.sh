# shellcheck shell=bash disable=SC2154
# How private PostgreSQL, Kafka and Kafka Connect servers are fetched, configured and started.
# Each lives in one folder and listens on loopback only. The *_run functions replace the shell,
# so the caller's child is the server itself. Needs common.sh.

kafka_version=4.4.0
debezium_version=3.7.1.Final
cloudevents_version=4.0.1
kafka_jars=$cache/kafka-$kafka_version
kafka_classes=$cache/kafka-$kafka_version-classes
debezium_plugins=$cache/debezium-$debezium_version
cloudevents_jars=$cache/cloudevents-$cloudevents_version

port_is_open() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# A port below the range that outgoing connections take theirs from.
free_port() {
  local port
  while port=$((10000 + SRANDOM % 10000)) && port_is_open "$port"; do :; done
  echo "$port"
}

# wait_until PID COMMAND...: fails if the process ends, or two minutes pass, before it succeeds.
wait_until() {
  local pid=$1 deadline=$((SECONDS + 120))
  shift
  until "$@"; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then return 1; fi
    sleep 0.1
  done
}

# conda_install PACKAGE FOLDER
conda_install() {
  command -v micromamba >/dev/null ||
    die "cannot fetch $1 from conda-forge: micromamba is not installed" \
      "Install micromamba, or name a server's bin folder in WALPOST_TEST_PG_BIN."
  say "Fetching $1 from conda-forge"
  quietly micromamba create --yes --root-prefix "$cache/conda" --prefix "$2" \
    --override-channels --channel conda-forge "$1"
}

# --- PostgreSQL ---

# PostgreSQL refuses to run as root.
as_postgres=()
if ((EUID == 0)); then as_postgres=(setpriv --reuid=postgres --regid=postgres --clear-groups); fi

distribution_postgres_bin() {
  printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1 | xargs dirname
}

postgres_major() { "$1/postgres" --version | grep -oE '[0-9]+' | head -n 1; }

# Prints the bin folder of conda-forge's build of a major version.
conda_postgres_bin() {
  once "$cache/postgresql-$1" conda_install "postgresql=$1"
  echo "$cache/postgresql-$1/bin"
}

# postgres_bin [MAJOR]: prints the bin folder to test with, of at least that major version.
postgres_bin() {
  local bin=${WALPOST_TEST_PG_BIN:-$(distribution_postgres_bin)}
  [[ -x $bin/initdb ]] || die "cannot find a PostgreSQL server in \"$bin\"" "Run scripts/setup."
  if (($(postgres_major "$bin") >= ${1:-0})); then echo "$bin"; else conda_postgres_bin "$1"; fi
}

postgres_enter() {
  if ((EUID == 0)); then chown -R postgres: "$1"; fi
  cd "$1" || exit
}

# postgres_init BIN FOLDER
postgres_init() (
  postgres_enter "$2"
  quietly "${as_postgres[@]}" "$1/initdb" --pgdata=data --username=postgres --auth=trust \
    --encoding=UTF8 --locale=C --no-sync
  cat >>data/postgresql.conf <<END
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
wal_level = logical
max_replication_slots = 64
max_wal_senders = 32
max_wal_size = 8GB
timezone = UTC
END
)

# postgres_clone BIN FOLDER CONNINFO [pg_basebackup's options]: a standby of a running server.
postgres_clone() (
  postgres_enter "$2"
  quietly "${as_postgres[@]}" "$1/pg_basebackup" --pgdata=data --dbname="$3" --checkpoint=fast \
    --write-recovery-conf --no-sync "${@:4}"
)

# postgres_upgrade OLD_BIN OLD_DATA NEW_BIN NEW_DATA PORT: between two stopped servers.
postgres_upgrade() (
  postgres_enter "$(dirname "$4")"
  # 18 turns checksums on by default, and both sides must agree.
  "${as_postgres[@]}" "$1/pg_checksums" --disable --no-sync "$2" &>/dev/null || true
  "${as_postgres[@]}" "$3/pg_checksums" --disable --no-sync "$4" &>/dev/null || true
  quietly "${as_postgres[@]}" "$3/pg_upgrade" --old-bindir="$1" --old-datadir="$2" \
    --new-bindir="$3" --new-datadir="$4" --old-port="$5" --new-port="$5" --username=postgres --no-sync
)

# postgres_run BIN FOLDER PORT [SETTING=VALUE...]
postgres_run() {
  local settings=("${@:4}")
  postgres_enter "$2"
  exec "${as_postgres[@]}" "$1/postgres" -D data -p "$3" "${settings[@]/#/--}"
}

# --- Kafka and Kafka Connect ---

# fetch_jars PROFILE VERSION FOLDER
fetch_jars() {
  say "Fetching $1 $2 with Maven"
  quietly mvn --batch-mode --quiet --file "$root/scripts/lib/jars.xml" --activate-profiles "$1" \
    -Dserver.version="$2" -DincludeScope=runtime -DoutputDirectory="$3/$1" \
    dependency:copy-dependencies
}

fetch_kafka() { once "$kafka_jars" fetch_jars kafka "$kafka_version"; }
fetch_debezium() { once "$debezium_plugins" fetch_jars debezium "$debezium_version"; }

# The distribution's packages are only unpacked, since installing them would start a daemon.
unpack_prometheus() {
  local package packages=(prometheus)
  apt-cache show prometheus &>/dev/null || die "apt does not know prometheus" "Run apt-get update."
  # Debian 12 has no separate package for it.
  if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then packages+=(promtool); fi
  say "Fetching Prometheus"
  mkdir "$1"
  (cd "$1" && quietly apt-get download "${packages[@]}")
  for package in "$1"/*.deb; do
    dpkg-deb --extract "$package" "$1"
    rm "$package"
  done
}
fetch_prometheus() { once "$cache/prometheus" unpack_prometheus; }

# prometheus_tool prometheus|promtool [ARGUMENT...]: replaces the shell with that program.
prometheus_tool() {
  fetch_prometheus
  exec "$cache/prometheus/usr/bin/$1" "${@:2}"
}

# kafka_java CLASS [ARGUMENT...]: replaces the shell with a JVM that has Kafka's jars. The default
# options trade peak speed for a quick, cheap start; WALPOST_TEST_JVM replaces them.
kafka_java() {
  local options=(-Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn128m
    "-XX:SharedArchiveFile=$kafka_classes/broker.jsa" -Xshare:auto -Xlog:disable)
  if [[ -n ${WALPOST_TEST_JVM:-} ]]; then read -ra options <<<"$WALPOST_TEST_JVM"; fi
  fetch_kafka
  exec java "${options[@]}" -XX:-UsePerfData -Djava.io.tmpdir="$PWD" \
    -Dlog4j2.configurationFile="$root/scripts/lib/log4j2.properties" \
    -cp "$kafka_jars/kafka/*" "$@"
}

# cloudevents_java SOURCE [ARGUMENT...]: runs a Java file with Kafka's jars and the CloudEvents SDK.
cloudevents_java() {
  once "$cloudevents_jars" fetch_jars cloudevents "$cloudevents_version"
  kafka_java -cp "$kafka_jars/kafka/*:$cloudevents_jars/cloudevents/*" "$@"
}

# kafka_init FOLDER NODE PORT CONTROLLER_PORTS [SETTING=VALUE | --FORMAT_OPTION=VALUE...]
# Nodes count from 0. Each is a broker and a controller; CONTROLLER_PORTS has a word for each.
kafka_init() (
  local node=$2 port=$3 controllers brokers voters='' i argument format=()
  read -ra controllers <<<"$4"
  brokers=${#controllers[@]}
  for i in "${!controllers[@]}"; do voters+=${voters:+,}$i@127.0.0.1:${controllers[i]}; done
  cd "$1" || exit
  cat >server.properties <<END
node.id=$node
process.roles=broker,controller
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:${controllers[node]}
controller.listener.names=CONTROLLER
controller.quorum.voters=$voters
log.dirs=$PWD/data
num.partitions=12
# Some tests send records with timestamps from years ago.
log.retention.ms=-1
default.replication.factor=$brokers
min.insync.replicas=$((brokers / 2 + 1))
offsets.topic.num.partitions=1
offsets.topic.replication.factor=$brokers
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=$brokers
transaction.state.log.min.isr=$((brokers / 2 + 1))
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
log.segment.delete.delay.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
END
  for argument in "${@:5}"; do
    if [[ $argument == --* ]]; then format+=("$argument"); else echo "$argument"; fi
  done >>server.properties
  # The first controller's port is unique to the cluster, and all of its nodes know it.
  quietly kafka_java kafka.tools.StorageTool format --config server.properties \
    --cluster-id "$(printf 'walpost-%013dA' "${controllers[0]}")" "${format[@]}"
)

# kafka_run FOLDER
kafka_run() {
  cd "$1" || exit
  kafka_java kafka.Kafka server.properties
}

# Records the classes that a broker loads, so that later ones map them in and start sooner.
archive_kafka_classes() {
  local broker=$1/broker port pid
  say "Preparing Kafka for quick starts"
  mkdir -p "$broker"
  port=$(free_port)
  kafka_init "$broker" 0 "$port" "$((port + 1))"
  WALPOST_TEST_JVM="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ArchiveClassesAtExit=$1/broker.jsa" \
    kafka_run "$broker" >"$1/log" 2>&1 &
  pid=$!
  wait_until "$pid" port_is_open "$port" || cat "$1/log" >&2
  kill "$pid"
  wait "$pid" || true
  rm -rf "$broker"
}

prepare_kafka() {
  fetch_kafka
  once "$kafka_classes" archive_kafka_classes
}

# connect_init FOLDER PORT BROKERS [SETTING=VALUE...]: a distributed worker with Debezium.
connect_init() {
  local group=connect-$2-$SRANDOM store
  fetch_debezium
  {
    cat <<END
bootstrap.servers=$3
listeners=http://127.0.0.1:$2
group.id=$group
plugin.path=$debezium_plugins
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
scheduled.rebalance.max.delay.ms=0
offset.storage.partitions=1
status.storage.partitions=1
END
    for store in config offset status; do
      echo "$store.storage.topic=$group.$store"
      echo "$store.storage.replication.factor=1"
    done
    printf '%s\n' "${@:4}"
  } >"$1/worker.properties"
}

# connect_run FOLDER
connect_run() {
  cd "$1" || exit
  kafka_java org.apache.kafka.connect.cli.ConnectDistributed worker.properties
}
