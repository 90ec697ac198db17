// Eight runs of SYCL. It has no kernels, so any C++ compiler builds it. The argument names a flaw.
#include <vramtrace.h>

#include <string>
#include <sycl/sycl.hpp>

int main(int, char** arguments) {
  const std::string flaw = arguments[1];
  sycl::queue queue;
  for (int count = 0; count < 8; ++count) {
    const vramtrace::Run run("step");
    void* block = sycl::malloc_device(1000, queue);  // leaks: memory
    void* shared = sycl::malloc_shared(2000, queue);
    void* pinned = sycl::malloc_host(3000, queue);
    if (!block || !shared || !pinned) return 2;
    if (flaw != "memory") sycl::free(block, queue);
    sycl::free(shared, queue);
    sycl::free(pinned, queue);
  }
}
