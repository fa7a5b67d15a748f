// Runs before main() in a program that has glibc linked into it.
//
// To look up a host, glibc loads the modules that /etc/nsswitch.conf names. They belong to the system's glibc, and
// would crash in this one. So only the two that are built in are used: /etc/hosts, then DNS.

#include <nss.h>

namespace {

[[maybe_unused]] const int kLookupStatus = __nss_configure_lookup("hosts", "files dns");

}  // namespace
