# shellcheck shell=bash disable=SC2154
# Builds a static librdkafka where the system's is too old. Needs common.sh.

# Before this version, SCRAM fails against Kafka 4.
librdkafka_wanted=2.6.1
librdkafka_prefix=$cache/librdkafka

system_librdkafka_is_current() { pkg-config --atleast-version="$librdkafka_wanted" rdkafka; }

# Unpacks a later release's source package in the current folder. It comes from the machine's own
# mirror, checked with the distribution's keys, and the machine's apt state is left alone.
fetch_librdkafka_source() {
  local distribution codename suite mirror
  # shellcheck source=/dev/null
  read -r distribution codename < <(. /etc/os-release && echo "$ID $VERSION_CODENAME")
  case $distribution in
    debian) suite="trixie main" ;;
    ubuntu) suite="resolute main universe" ;;
    *) die "cannot fetch librdkafka's source on \"$distribution\"" \
      "Install librdkafka $librdkafka_wanted or later where pkg-config finds it." ;;
  esac
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $codename" \
    'Component: main' | sed -n 1p)
  [[ -n $mirror ]] || die "cannot find a mirror for \"$codename\" in apt's sources"

  mkdir -p apt/lists/partial apt/parts
  echo "deb-src [signed-by=/usr/share/keyrings/$distribution-archive-keyring.gpg] $mirror $suite" \
    >apt/sources.list
  local apt=(apt-get -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Cache="$PWD/apt"
    -o Dir::Etc::SourceParts="$PWD/apt/parts" -o Dir::State::Lists="$PWD/apt/lists")
  quietly "${apt[@]}" update
  quietly "${apt[@]}" source librdkafka
}

# build_librdkafka [CONFIGURE_OPTION...] PREFIX
build_librdkafka() {
  local prefix=${!#} options=("${@:1:$#-1}")
  say "Building librdkafka in $prefix"
  mkdir -p "$prefix"/{source,include/librdkafka,lib/pkgconfig}
  cd "$prefix/source" || exit
  fetch_librdkafka_source
  cd librdkafka-*/ || exit
  quietly ./configure --disable-debug-symbols --enable-ssl --enable-gssapi --enable-curl \
    --enable-zlib --enable-zstd --enable-lz4-ext \
    --CFLAGS="-fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2" "${options[@]}"
  quietly make -C src -j"$(nproc)" librdkafka.a

  cp src/librdkafka.a "$prefix/lib"
  cp src/rdkafka.h src/rdkafka_mock.h "$prefix/include/librdkafka"
  cp LICENSES.txt "$prefix"
  cat >"$prefix/lib/pkgconfig/rdkafka.pc" <<END
Name: librdkafka
Description: The Apache Kafka C library, static
Version: ${PWD##*-}
Cflags: -I$prefix/include
Libs: -L$prefix/lib -lrdkafka -lcurl -lssl -lcrypto -lsasl2 -lzstd -llz4 -lz -lm
END
  rm -rf "$prefix/source"
}

prepare_librdkafka() {
  system_librdkafka_is_current || once "$librdkafka_prefix" build_librdkafka
}
