#include "client/cli/verb.h"

#include <algorithm>
#include <deque>

namespace carina::client {
namespace {

std::vector<const VerbEntry*>& SortedVerbs() {
  static std::vector<const VerbEntry*> verbs;
  return verbs;
}

}  // namespace

const std::vector<const VerbEntry*>& Verbs() { return SortedVerbs(); }

const VerbEntry& RegisterVerb(VerbEntry entry) {
  static std::deque<VerbEntry> entries;
  const VerbEntry& added = entries.emplace_back(std::move(entry));
  SortedVerbs().push_back(&added);
  std::ranges::sort(SortedVerbs(), {}, &VerbEntry::name);
  return added;
}

}  // namespace carina::client
