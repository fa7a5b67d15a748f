#pragma once

#include <map>
#include <string>
#include <vector>

namespace carina {

struct ConfigFile {
  std::string name;  // For messages only: nothing here opens a path.
  std::string text;
};

struct IniValue {
  std::string key;    // As it was spelt.
  std::string text;   // Without quotes or comment.
  std::string place;  // "board.ini:12".
};

// By the key in lower case.
using IniValues = std::map<std::string, IniValue>;

struct IniSection {
  std::string name;
  std::string place;
  IniValues values;
  std::string file;  // The name of the first file that has it.
};

// Text as UTF-8, if it was UTF-16, and without byte-order marks, no-break spaces or other line ends than LF.
std::string WithoutInvisibles(std::string text);

// Reads the sections of one file, in order; one that comes twice is joined. Takes `=` and `:`, `;` and `#` comments
// (also after a value), quotes, any indentation and any line end. Throws InputError, which names the file and line.
std::vector<IniSection> ParseIni(const ConfigFile& file);

}  // namespace carina
