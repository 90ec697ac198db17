# shellcheck shell=bash
# What the tests of OpenCL, SYCL and Level Zero run on. It uses the functions of install.sh.

# Before the build, which links the tests' programs to the loader if it is there.
install_opencl() {
  install_build_tools
  install_packages ocl-icd-opencl-dev pocl-opencl-icd
  install_wheels venv opencl
}

# Intel's runtime is a download of about 1 GB, so only --all asks for it.
install_sycl() {
  [[ ${VRAMTRACE_TEST_ALL:-} == 1 ]] || return 0
  install_wheels venv sycl
  # Debian's Level Zero loader is too old for that runtime.
  # shellcheck disable=SC2154
  if [[ ! -d $cache/level-zero ]] && command -v micromamba >/dev/null; then
    micromamba create -qy -p "$cache/level-zero" -c conda-forge level-zero=1.33.1 >/dev/null
  fi
}
