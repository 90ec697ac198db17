// Names nothing of CUDA's. The library that it brings in calls the driver.
extern "C" bool plugin_free(unsigned long long address);

extern "C" bool plugin_discard(unsigned long long address) { return plugin_free(address); }
