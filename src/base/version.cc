#include "base/version.h"

namespace walpost {

const char* Version() { return WALPOST_VERSION; }

}  // namespace walpost
