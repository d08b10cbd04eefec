# shellcheck shell=bash disable=SC2034,SC2154
# Configuring a build folder and running its tests. Needs common.sh.
source "$root/scripts/lib/librdkafka.sh"

build_dir=$(realpath -m "${WALPOST_BUILD_DIR:-$root/build}")

# Lets checkouts in different folders share one ccache.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

# configure FOLDER [CMAKE_OPTION...]: an optimised build, unless the options say otherwise.
configure() {
  local folder=$1 options=(-G Ninja -DCMAKE_BUILD_TYPE=Release
    -DWALPOST_WERROR="${WALPOST_WERROR:-OFF}")
  system_librdkafka_is_current || options+=(-DCMAKE_PREFIX_PATH="$librdkafka_prefix")
  options+=("${@:2}")
  # CMake would keep the libraries and the generator that other options made it choose.
  local fresh=(--fresh) stamp=$folder/configure-options
  if [[ -e $stamp && $(<"$stamp") == "${options[*]}" ]]; then fresh=(); fi
  quietly cmake -S "$root" -B "$folder" "${fresh[@]}" "${options[@]}"
  echo "${options[*]}" >"$stamp"
}

# compile FOLDER TARGET...
compile() { cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"; }

# test_programs FOLDER [CTEST_OPTION...]: the targets of the tests that the options select.
test_programs() {
  # CTest complains of each program that has not been built yet.
  ctest --test-dir "$1" --show-only "${@:2}" 2>/dev/null |
    sed -nE 's/^ *Test +#[0-9]+: ([^.]+).*/\1_test/p' | sort -u
}

# run_tests FOLDER [CTEST_OPTION...]: ends with the count of test cases that passed and failed.
run_tests() {
  local log=$1/Testing/Temporary/LastTest.log status=0 started passed failed
  rm -f "$log"
  # The tests that use servers spend much of their time waiting.
  ctest --test-dir "$1" --parallel $(($(nproc) + 2)) --timeout 1200 --output-on-failure \
    --no-tests=error "${@:2}" || status=$?
  started=$(grep -acF '[ RUN      ]' "$log") || true
  passed=$(grep -acF '[       OK ]' "$log") || true
  # A program can also fail outside any case, such as by crashing as it exits.
  failed=$((started - passed > 0 ? started - passed : status != 0))
  echo "$((passed)) passed, $failed failed"
  ((passed > 0 && failed == 0))
}
