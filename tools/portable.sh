# shellcheck shell=bash disable=SC2154
# Builds what is handed out, with conda-forge's compiler and glibc 2.28. None of it needs root.

toolchain=$cache/toolchain

# Unpacks a package of Debian's or Ubuntu's into the folder, with package lists of its own.
unpack_debian_package() {
  if ! command -v apt-get >/dev/null; then
    echo "Building needs $1, from Debian or Ubuntu. Elsewhere, install a wheel built there." >&2
    return 1
  fi
  local options=(-qq -o "Dir::State::Lists=$2/lists" -o "Dir::Cache=$2" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id --user --name)")
  [[ -d $2/lists ]] || { mkdir -p "$2/lists/partial" && apt-get "${options[@]}" update >&2; }
  (cd "$2" && apt-get "${options[@]}" download "$1" && dpkg-deb --extract "$1"_*.deb .)
}

# borrow_from_debian PACKAGE FOLDER: headers or a script that conda-forge lacks, from this machine
# if it has them.
borrow_from_debian() {
  [[ -f $toolchain/licences/$1.txt ]] && return
  local root=
  if [[ ! -d /usr/$2 || ! -f /usr/share/doc/$1/copyright ]]; then
    root=$toolchain/debian
    unpack_debian_package "$1" "$root"
  fi
  mkdir -p "$toolchain/$2"
  find "$root/usr/$2/" -type f -printf '%P\0' |
    (cd "$root/usr/$2" && xargs -0 cp --parents --target-directory="$toolchain/$2")
  find "$toolchain/$2" -type f -printf "$1 %p\n" >>"$toolchain/licences/owners.txt"
  cp "$root/usr/share/doc/$1/copyright" "$toolchain/licences/$1.txt"
}

install_toolchain() {
  install_conda toolchain
  # These would write the toolchain's own folder into every binary's RPATH.
  rm -f "$toolchain"/lib/gcc/*/*/specs
  rm -f "$toolchain/include/iconv.h"  # GNU libiconv's, which would hide glibc's
  borrow_from_debian libjs-dygraphs share/javascript/dygraphs
  borrow_from_debian libprotozero-dev include/protozero
  borrow_from_debian libze-dev include/level_zero
  borrow_from_debian opencl-c-headers include/CL
  install_wheels folder cuda13
  install_wheels folder cuda12
}

# install_portable PREFIX
install_portable() {
  install_toolchain
  local compiler=$toolchain/bin/x86_64-conda-linux-gnu
  local clean=(env --ignore-environment "PATH=$toolchain/bin:/usr/bin:/bin")
  "${clean[@]}" "CC=$compiler-gcc" "CXX=$compiler-g++" "LDFLAGS=-Wl,-rpath-link,$toolchain/lib" \
    cmake --preset release --fresh --log-level=WARNING -DVRAMTRACE_CACHE="$cache" \
    -DCMAKE_PREFIX_PATH="$toolchain" -DVRAMTRACE_TOOLCHAIN="$toolchain" >/dev/null
  "${clean[@]}" cmake --build build-release --parallel "$(nproc)"
  "${clean[@]}" cmake --install build-release --prefix "$1" >/dev/null
  # GCC's runtime comes with 20 MB of debug information.
  "$compiler-strip" --strip-debug "$1"/lib/vramtrace/lib{stdc++,gcc_s}.so.*
}

# pack_tree PREFIX FOLDER: the tarball.
pack_tree() {
  local name
  name=$("$1/bin/vramtrace" --version | tr ' ' -)-linux-x86_64
  mkdir -p "$2"
  tar --create --gzip --file="$2/$name.tar.gz" --owner=0 --group=0 --sort=name --directory="$1" \
    --transform="s,^\.,$name,S" .
}

build_distributions() {
  local tree=$PWD/build-release/tree
  rm -rf "$tree"
  install_portable "$tree"
  pack_tree "$tree" "$1"
  uv build --python "$cache/uv/bin/python" --wheel --out-dir "$1"
  ls "$1"/vramtrace-*
}
