/* Marks runs, and the blocks of your own memory pools, for vramtrace. For C and C++; there is
 * nothing to link, and the calls do nothing unless the program is being traced. */
#ifndef VRAMTRACE_H
#define VRAMTRACE_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers) */

/* NOLINTBEGIN(modernize-use-nullptr): this is C too. */

/* Weak, so that a program needs no -ldl on any glibc. */
static void* vramtrace_detail_dlsym(void*, const char*) __attribute__((weakref("dlsym")));

typedef void (*vramtrace_detail_function)(const char*);

static __inline__ void vramtrace_detail_ignore(const char* argument) { (void)argument; }

static __inline__ void vramtrace_detail_call(vramtrace_detail_function* cache, const char* symbol,
                                             const char* argument) {
  vramtrace_detail_function function = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!function) {
    void* found = vramtrace_detail_dlsym ? vramtrace_detail_dlsym(0, symbol) : 0;
    function = vramtrace_detail_ignore;
    if (found) __builtin_memcpy(&function, &found, sizeof function);
    __atomic_store_n(cache, function, __ATOMIC_RELAXED);
  }
  function(argument);
}

/* Begins a run. Runs with the same name are repetitions of the same work; others are different
 * tests. Runs can nest. The name is copied. */
static __inline__ void vramtrace_run_begin(const char* name) {
  static vramtrace_detail_function cache;
  vramtrace_detail_call(&cache, "vramtrace_run_begin_v1", name);
}

/* Ends this thread's innermost run or, if it has none, the run that began last. */
static __inline__ void vramtrace_run_end(void) {
  static vramtrace_detail_function cache;
  vramtrace_detail_call(&cache, "vramtrace_run_end_v1", 0);
}

typedef void (*vramtrace_detail_pool_function)(const char*, const void*, size_t);

static __inline__ void vramtrace_detail_ignore_block(const char* pool, const void* block,
                                                     size_t bytes) {
  (void)pool;
  (void)block;
  (void)bytes;
}

static __inline__ vramtrace_detail_pool_function vramtrace_detail_find_pool_function(
    vramtrace_detail_pool_function* cache, const char* symbol) {
  vramtrace_detail_pool_function function = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!function) {
    void* found = vramtrace_detail_dlsym ? vramtrace_detail_dlsym(0, symbol) : 0;
    function = vramtrace_detail_ignore_block;
    if (found) __builtin_memcpy(&function, &found, sizeof function);
    __atomic_store_n(cache, function, __ATOMIC_RELAXED);
  }
  return function;
}

/* Says that the pool with this name has just handed out a block. From then on its blocks are
 * judged, and the rest of the allocation that they lie in is pool reserve. The name is copied. */
static __inline__ void vramtrace_pool_alloc(const char* pool, const void* block, size_t bytes) {
  static vramtrace_detail_pool_function cache;
  vramtrace_detail_find_pool_function(&cache, "vramtrace_pool_alloc_v1")(pool, block, bytes);
}

/* Says that the pool is taking a block back. Call it before another thread can get that block. */
static __inline__ void vramtrace_pool_free(const char* pool, const void* block) {
  static vramtrace_detail_pool_function cache;
  vramtrace_detail_find_pool_function(&cache, "vramtrace_pool_free_v1")(pool, block, 0);
}

/* NOLINTEND(modernize-use-nullptr) */

#ifdef __cplusplus
namespace vramtrace {

/* A run that lasts as long as this object. Declare it before the locals that it should outlive. */
class Run {
 public:
  explicit Run(const char* name) { vramtrace_run_begin(name); }
  ~Run() { vramtrace_run_end(); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
};

} /* namespace vramtrace */
#endif

#endif
