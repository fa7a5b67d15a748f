#pragma once

// A streaming model keeps its history in *resource variables*, which belong to the runtime: only the CPU can read and
// assign them. Here they become variable tensors, which lie in the arena where the NPU reaches them.

#include <deque>
#include <map>
#include <string>

#include "core/formats/tflite/model.h"
#include "core/frontend/common/front_end.h"

namespace carina {

// The operators that take the place of READ_VARIABLE and ASSIGN_VARIABLE. No file has them, and they never stay on the
// CPU. Input 0 is the variable tensor. A store has the value as input 1.
//
// The runtime fills a variable with one byte at the start. If the model wants other contents, the variable starts at 0,
// and a load has two more inputs: those contents, and a variable that is 0 during the first inference and 1 later.
inline constexpr std::string_view kLoadState = "LOAD_STATE", kStoreState = "STORE_STATE";

// Replaces each resource variable that holds integers, or dequantised integers, and that only the entry subgraph uses
// after CALL_ONCE has given it a constant. Tensors keep their indices. The model borrows from `constants`.
void AdoptState(tflite::Model& model, StatePlace place, std::deque<Bytes>& constants);

// What the runtime matches variables by, for each result of a VAR_HANDLE.
std::map<int, std::string> VariablesByHandle(const tflite::Subgraph& subgraph);

}  // namespace carina
