# shellcheck shell=bash
# What the tests of OpenCL, SYCL and Level Zero run on. It uses the functions of install.sh.

install_opencl() { install_packages ocl-icd-opencl-dev pocl-opencl-icd; }

# Intel's runtime is a download of about 1 GB, so only --all asks for it.
install_sycl() {
  [[ ${VRAMTRACE_TEST_ALL:-} == 1 ]] || return 0
  install_wheels venv sycl
  install_conda level-zero
}
