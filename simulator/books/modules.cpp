#include "books/modules.h"

#include <elf.h>

#include <cstring>
#include <span>

#include "books/blocks.h"
#include "books/contexts.h"

namespace sim {
namespace {

// A cubin is an ELF file, whose global objects are its variables.
Variables variables_of_cubin(const char* image) {
  Variables variables;
  if (strncmp(image, ELFMAG, SELFMAG) != 0 || image[EI_CLASS] != ELFCLASS64) return variables;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff),
                           header.e_shnum);
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    for (const Elf64_Sym& symbol :
         std::span(reinterpret_cast<const Elf64_Sym*>(image + table.sh_offset),
                   table.sh_size / sizeof(Elf64_Sym))) {
      if (symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT) && symbol.st_size > 0 &&
          symbol.st_shndx != SHN_UNDEF)
        variables.emplace(image + sections[table.sh_link].sh_offset + symbol.st_name,
                          symbol.st_size);
    }
  }
  return variables;
}

Variables take_description(const void* image) {
  auto entry = books().described_images.extract(image);
  return entry ? std::move(entry.mapped()) : variables_of_cubin(static_cast<const char*>(image));
}

void free_statics(const Module& module) {
  for (const auto& [name, address] : module.variables) free_block(address, {Kind::kStatic});
}

CUmodule add_module(Module module, const Variables& variables) {
  try {
    for (const auto& [name, bytes] : variables) {
      const std::string& lasting_name = *books().variable_names.insert(name).first;
      const CUdeviceptr address = allocate({.kind = Kind::kStatic,
                                            .bytes = bytes,
                                            .device = module.context->device,
                                            .context = module.context,
                                            .name = lasting_name.c_str()});
      clear_and_decommit(address, bytes, Pages::kPrivate);
      module.variables.emplace(name, address);
    }
  } catch (const Refusal&) {
    free_statics(module);
    throw;
  }
  return books().modules.add(std::move(module));
}

void remove_module(CUmodule handle) {
  free_statics(books().modules.at(handle));
  books().modules.remove(handle);
}

}  // namespace

void describe_image(const void* image, const ImageVariable* variables, size_t count) {
  Variables described;
  for (size_t i = 0; i < count; ++i) {
    if (variables[i].bytes > 0) described.emplace(variables[i].name, variables[i].bytes);
  }
  books().described_images[image] = std::move(described);
}

CUmodule load_module(Context& context, const void* image) {
  Footprint footprint(*context.device, kModuleFootprint, &vramtrace_sim_books::modules);
  return add_module({&context, nullptr, std::move(footprint)}, take_description(image));
}

void unload_module(CUmodule handle) {
  require(!books().modules.at(handle).library, CUDA_ERROR_NOT_PERMITTED);
  remove_module(handle);
}

CUlibrary load_library(const void* image) {
  Context* context = top_context();
  Device& device = context ? *context->device : device_at(0);
  CUlibrary handle = books().libraries.add(
      {take_description(image), Footprint(device, 0, &vramtrace_sim_books::modules)});
  try {
    if (context && context->alive) instance_of(books().libraries.at(handle), *context);
  } catch (const Refusal&) {
    books().libraries.remove(handle);
    throw;
  }
  return handle;
}

CUmodule instance_of(const Library& library, Context& context) {
  const auto found = context.libraries.find(&library);
  if (found != context.libraries.end()) return found->second;
  CUmodule instance = add_module({&context, &library, Footprint(*context.device, kModuleFootprint)},
                                 library.variables);
  return context.libraries[&library] = instance;
}

void unload_library(CUlibrary handle) {
  const Library& library = books().libraries.at(handle);
  books().contexts.for_each([&](Context& context) {
    if (const auto instance = context.libraries.extract(&library)) remove_module(instance.mapped());
  });
  books().libraries.remove(handle);
}

}  // namespace sim
