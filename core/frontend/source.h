#pragma once

// The way into the front ends: a model's file of any format, as a module and the graph of each of its functions.

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/frontend/common/front_end.h"

namespace carina {

std::span<const InputFormat> InputFormats();

// A verified file. It and its graphs borrow the file's bytes, which must be aligned to 8. Thread-safe.
class Source {
 public:
  // Throws an InputError that says what the file is, or what is wrong with it.
  explicit Source(ByteView file, const OpenOptions& options = {});

  const Module& module() const { return front_end_->module(); }
  // Throws InputError if an operator's operands do not suit it.
  Imported Import(int function, const ImportOptions& options = {}) const {
    return front_end_->Import(function, options);
  }

  // Short ways to parts of the module. Users know its functions as subgraphs.
  const Module::Function& function(int index) const { return module().functions.at(index); }
  bool has_cpu() const { return module().has_cpu; }
  int subgraph_count() const { return static_cast<int>(module().functions.size()); }
  int operator_count(int subgraph) const { return static_cast<int>(function(subgraph).operators.size()); }
  // All but the reason and the remedy.
  OperatorNote Describe(int subgraph, int op) const;

 private:
  std::shared_ptr<const FrontEnd> front_end_;
};

}  // namespace carina
