#!/usr/bin/env bash
# packages.sh BUILD HIP_INCLUDE_DIR [GIT_URL]: makes an install, the tarball and the .deb, and uses each from another
# place, with the simulator as the GPU. With a URL it also builds a project that fetches gemmjit, which takes minutes.
set -euo pipefail
build=$(realpath "$1")
app=$(realpath "$(dirname "${BASH_SOURCE[0]}")/app")
gpu_flags=(-D__HIP_PLATFORM_AMD__ "-I$2")
url=${3:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset LD_LIBRARY_PATH GEMMJIT_MODE GEMMJIT_SYSTEM_CACHE

fail() {
  echo "FAILED: $*"
  exit 1
}

# The real compiler is found as the build's command finds it, since a new place may not be beside it.
if [[ -e $build/rocm/lib ]]; then ROCM_PATH=$(realpath "$build/rocm") && export ROCM_PATH; fi

check_tree() {
  local tree=$1 library megabytes
  library=$(find "$tree" -name libgemmjit.so)
  [[ $(readelf --dynamic "$library") == *'soname: [libgemmjit.so.0]'* ]] || fail "the soname of $library"
  diff <(nm --dynamic --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort) \
    <(grep -oP '^GEMMJIT_API .*?\Kgemmjit_\w+(?=\()' "$tree/include/gemmjit/gemmjit.h" | sort) ||
    fail "the library's symbols are not those of its header"
  if grep -E 'R(UN)?PATH.*(\[|:)/' <(find "$tree" -type f -exec readelf --dynamic {} + 2>/dev/null); then
    fail "a binary names an absolute folder"
  fi
  megabytes=$(du -sb "$tree" | awk '{ print $1 / 1e6 }')
  echo "$tree: $megabytes MB"
  ((${megabytes%.*} < 15)) || fail "it is not under 15 MB"

  "$tree/bin/gemmjit" warm "$app/shapes.txt" --target gfx90a --cache "$tree.db"
  "$tree/bin/gemmjit" cache list --cache "$tree.db" --compiler hipRTC | grep 'm=256 n=256 k=256' || fail "cache list"
}

check_app() {
  [[ $(GEMMJIT_RUNTIME=$simulator GEMMJIT_COMPILER=$simulator GEMMJIT_CACHE=app.db "$1") == 'D = [31 302; 64 605]'* ]] ||
    fail "$1 gave a wrong answer"
  echo "$1 ran a GEMM"
}

build_app() {
  cmake -S "$app" -B "$1" "-DGPU_FLAGS=$(IFS=';' && echo "${gpu_flags[*]}")" "-DGPU_LIBRARY=$simulator" "${@:2}" >/dev/null
  cmake --build "$1" --parallel "$(nproc)"
  check_app "$1/app"
}

cmake --install "$build" --strip --prefix "$work/before the move" >/dev/null
mv 'before the move' moved
check_tree moved
simulator=$(find "$work/moved" -name libgemmjit_simulator.so)
moved/bin/gemmjit check --target gfx90a --cache moved.db -e 'm=8 n=8 k=8'
moved/bin/gemmjit run -- printenv LD_PRELOAD | grep "^$work/moved/" || fail "the command did not find the drop-in"
GEMMJIT_RUNTIME=$simulator GEMMJIT_CACHE=moved.db "${simulator%/*}/stand-ins/rocblas-bench" -f gemm -r f32_r -m 8 -n 8 -k 8

build_app found "-DCMAKE_PREFIX_PATH=$work/moved"

PKG_CONFIG_PATH=$(find "$work/moved" -name pkgconfig) && export PKG_CONFIG_PATH
read -ra flags <<<"$(pkg-config --cflags --libs gemmjit) -Wl,-rpath,$(pkg-config --variable=libdir gemmjit)"
cc moved/share/doc/gemmjit/examples/first_gemm.c "${gpu_flags[@]}" "${flags[@]}" "$simulator" \
  "-Wl,-rpath,${simulator%/*}" -o pkg-config-app
check_app ./pkg-config-app

cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages >/dev/null
mkdir tarball
tar -xf packages/*.tar.gz -C tarball --strip-components=1
check_tree tarball

if command -v dpkg-shlibdeps >/dev/null; then
  cpack --config "$build/CPackConfig.cmake" -G DEB -B packages >/dev/null
  dpkg-deb --extract packages/*.deb deb
  check_tree deb/usr
  dpkg-deb --field packages/*.deb Depends | grep libsqlite3 || fail "the .deb does not depend on SQLite"
  (($(dpkg-deb --field packages/*.deb Installed-Size) * 1024 < 15000000)) || fail "the .deb's Installed-Size"
else
  echo 'skipped the .deb: dpkg-dev is not installed'
fi

if [[ -n $url ]]; then
  build_app fetching "-DGEMMJIT_URL=$url"
  cmake --install fetching --strip --prefix fetched >/dev/null
  rm -rf fetching
  check_tree fetched
  LD_LIBRARY_PATH=${simulator%/*}:$(dirname "$(find fetched -name libgemmjit.so)") check_app fetched/bin/app
fi
