# Writes fingerprint.cc, with a digest of VERSION and of the compiler's sources below ROOT.
file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/core/* ${ROOT}/proto/*)
set(listing ${VERSION})
foreach(source IN LISTS sources)
  file(SHA256 ${ROOT}/${source} digest)
  string(APPEND listing " ${source} ${digest}")
endforeach()
string(SHA256 fingerprint "${listing}")
file(WRITE fingerprint.cc "namespace carina::server {\nconst char* Fingerprint() { return \"${fingerprint}\"; }\n}\n")
