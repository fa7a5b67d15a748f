// Runs before main(). Left in text mode, standard output would get a carriage return before each byte 10 of an
// artifact.

#include <fcntl.h>
#include <io.h>

#include <cstdio>

namespace {

[[maybe_unused]] const int kFormerModes[] = {_setmode(_fileno(stdout), _O_BINARY),
                                             _setmode(_fileno(stderr), _O_BINARY)};

}  // namespace
