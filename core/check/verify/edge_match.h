#pragma once

// How the inputs and outputs of a compiled file correspond to those of its source.

#include <vector>

#include "core/check/verify/artifact.h"
#include "core/options.h"

namespace carina::verify {

// How the compiled file holds rank-4 tensors. Another layout than the model's is also recognised by itself wherever
// it changes the shape.
struct EdgeLayouts {
  EdgeLayout input = EdgeLayout::kAsInModel, output = EdgeLayout::kAsInModel;
};

// Opens a model with the edges that a file was compiled with. What `given` leaves open is taken from the names and
// types in a .tflite file.
Source OpenAsCompiled(ByteView model, const Artifact& artifact, Edges given);

class EdgeMatch {
 public:
  // Throws InputError if they do not correspond.
  EdgeMatch(const Source& source, const Artifact& artifact, EdgeLayouts layouts);

  // From the source's layout to the artifact's, and back.
  std::vector<Bytes> CompiledInputs(std::vector<Bytes> inputs) const;
  std::vector<Bytes> SourceOutputs(std::vector<Bytes> outputs) const;

  struct Side {
    std::vector<TensorType> types;    // The source's.
    std::vector<EdgeLayout> layouts;  // In the artifact.
  };

 private:
  Side inputs_, outputs_;
};

// A raw file does not say plainly what its variables start with, so they take the zero points of the source's.
Artifact WithInitialState(const Source& source, Artifact artifact);

}  // namespace carina::verify
